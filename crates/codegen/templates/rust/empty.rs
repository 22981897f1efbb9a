{{import}}use plumb::Config;

fn main() {
    plumb::run(program)
}

fn program() -> plumb::Result {
    let name: Option<String> = Config::new().get("name")?;
    plumb::export("greeting", format!("hello, {}", name.as_deref().unwrap_or("world")));
    Ok(())
}

#[test]
fn greets_by_name() -> plumb::Result {
    let run = plumb::testing::Mocks::new().config("name", "Plumb").run(program)?;
    assert_eq!(run.exports["greeting"], "hello, Plumb");
    Ok(())
}
