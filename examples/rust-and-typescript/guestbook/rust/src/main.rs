use plumb::Config;
use plumb_kubernetes::{apps::v1::*, core::v1::*, meta::v1::*};

fn main() {
    plumb::run(program)
}

fn program() -> plumb::Result {
    let config = Config::new();
    let password = config.require_secret::<String>("password")?;
    let secret = Secret::new("redis", SecretArgs::new().string_data([("password", password)]));
    let from_secret = SecretKeySelectorArgs::new().name(secret.metadata().name()).key("password");
    let login = EnvVarArgs::new()
        .name("REDIS_PASSWORD")
        .value_from(EnvVarSourceArgs::new().secret_key_ref(from_secret));

    let redis = tier("redis", "redis:8", 6379, 1, vec![login.clone()]);
    let url =
        EnvVarArgs::new().name("REDIS_URL").value(plumb::format!("redis://{}", redis.metadata().name()));
    let web = tier("web", "nginx:1.27", 80, config.get("replicas")?.unwrap_or(2), vec![login, url]);

    plumb::export("address", web.spec().cluster_ip());
    Ok(())
}

fn tier(name: &str, image: &str, port: u16, replicas: u32, env: Vec<EnvVarArgs>) -> Service {
    let labels = [("tier", name)];
    let pod = PodTemplateSpecArgs::new()
        .metadata(ObjectMetaArgs::new().labels(labels))
        .spec(PodSpecArgs::new().containers([ContainerArgs::new().name(name).image(image).env(env)]));
    let spec =
        DeploymentSpecArgs::new().replicas(replicas).selector(LabelSelectorArgs::new().match_labels(labels));
    Deployment::new(name, DeploymentArgs::new().spec(spec.template(pod)));

    let spec = ServiceSpecArgs::new().selector(labels).ports([ServicePortArgs::new().port(port)]);
    Service::new(name, ServiceArgs::new().spec(spec))
}
