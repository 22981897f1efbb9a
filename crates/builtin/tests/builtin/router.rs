use plumb_core::props;

use crate::harness::Fixture;

#[tokio::test]
async fn a_built_in_type_starts_no_plugin() {
    let pet = Fixture::of("random:index/randomPet:RandomPet").await;
    pet.create(props! {}).await.unwrap();
    pet.provider.close().await;
    assert!(pet.plugin_calls.lock().is_empty());
}

#[tokio::test]
async fn a_missing_type_goes_to_the_plugin_which_starts_once() {
    let remote = Fixture::of("command:remote:Command").await;
    assert!(remote.plugin_calls.lock().is_empty());
    remote.create(props! {}).await.unwrap();
    remote.provider.close().await;
    assert_eq!(*remote.plugin_calls.lock(), ["launch command", "configure", "check", "create", "close"]);
}

#[tokio::test]
async fn a_misspelt_type_is_refused_without_a_download() {
    let typo = Fixture::of("random:index:RandomPasword").await;
    let error = typo.check(&props! {}).await.unwrap_err().diagnostic;
    assert_eq!(error.remedy.as_deref(), Some("did you mean `random:index/randomPassword:RandomPassword`?"));
    assert!(typo.plugin_calls.lock().is_empty());
}

#[tokio::test]
async fn other_packages_and_listed_ones_run_on_their_plugin() {
    assert_eq!(*Fixture::of("aws:s3:Bucket").await.plugin_calls.lock(), ["launch aws", "configure"]);
    for list in [r#"["command","random"]"#, "command, random", "random"] {
        let pet = Fixture::with_config("random:index:Any", &[("plumb:plugins", list)]).await.unwrap();
        assert_eq!(*pet.plugin_calls.lock(), ["launch random", "configure"]);
    }
    let error = Fixture::with_config("random:index:Any", &[("plumb:plugins", "[1]")]).await.err().unwrap();
    assert_eq!(error.code, plumb_builtin::codes::INVALID_PLUGIN_LIST);
}

#[tokio::test]
async fn a_version_or_an_input_that_is_not_built_in_goes_to_the_plugin() {
    let pet = |version| Fixture::at_version("random:index/randomPet:RandomPet", version);
    for version in ["4.8.2", "5.0.0"] {
        assert_eq!(*pet(version).await.plugin_calls.lock(), ["launch random", "configure"]);
    }
    let newer = pet("4.99.0").await;
    newer.create(props! { "length": 1 }).await.unwrap();
    assert!(newer.plugin_calls.lock().is_empty());
    newer.check(&props! { "language": "fr" }).await.unwrap();
    assert_eq!(*newer.plugin_calls.lock(), ["launch random", "configure", "check"]);
}
