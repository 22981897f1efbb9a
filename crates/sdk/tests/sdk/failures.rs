//! Each failure names the line of the program that caused it.

use plumb::{Config, Error, InvokeOptions, Output, Result};

use crate::{host, mocks, thing};

/// The program must stand on the line of the call.
#[track_caller]
fn fails(expected: &str, program: impl FnOnce() -> Result) {
    let mocks = mocks().config("word", "many").secret_config("token", "hunter2");
    let error = mocks.run(program).unwrap_err().to_string();
    let place = format!("{}:{}:", file!(), std::panic::Location::caller().line());
    assert!(
        error.starts_with(&place) && error.ends_with(expected),
        "expected {place} {expected}, got {error}"
    );
}

fn exported<T: plumb::Input<plumb::Value>>(output: Output<T>) -> Result {
    plumb::export("it", output);
    Ok(())
}

fn token() -> Output<String> {
    Config::new().require_secret("token").unwrap()
}

#[test]
#[rustfmt::skip]
fn errors_and_panics_have_their_lines() {
    fails("no", || Err(Error::new("no")));
    fails("invalid digit found in string", || Ok(_ = "x".parse::<u8>()?));
    fails("panicked: at once", || panic!("at once"));
    fails("panicked: later", || exported(host(thing("a", 1)).map(|_| -> bool { panic!("later") })));
    fails("late", || exported(host(thing("a", 1)).try_map(|_| Err::<bool, _>(Error::new("late")))));
    fails("expected an integer, and found a string", || exported(host(thing("a", 1)).cast::<i64>().map(|n| n)));
    fails("with `.unwrap_or(..)`", || exported(plumb::format!("{}", thing("a", 1).output("absent"))));
    fails("inside `.map(|value| ..)`", || exported(plumb::format!("{:>9}", token())));
    fails("add `Mocks::function`", || exported(plumb::invoke("lab:index:f", [("a", 1)], InvokeOptions::new())));
    fails("use `flat_map`", || exported(token().try_map(|_| token().wait())));
    fails("rename one", || Ok(_ = [1, 2].map(|value| plumb::export("twice", value))));
}

#[test]
#[rustfmt::skip]
fn config_errors_name_the_key_and_the_remedy() {
    fails("run `plumb config set project:size VALUE`", || Config::new().require::<()>("size"));
    fails("invalid type: string \"many\", expected u8", || Ok(_ = Config::new().get::<u8>("word")?));
    fails("read it with `require_secret` or `get_secret`", || Ok(_ = Config::new().get::<String>("token")?));
}

#[test]
#[rustfmt::skip]
fn no_error_shows_a_secret() {
    fails("is not a `u8`", || Ok(_ = Config::new().get_secret::<u8>("token")?));
    fails("`unsecret` before `wait`", || Ok(_ = token().wait()?));
    fails("bad \"[secret]\"", || exported(plumb::secret("a\"b\n").cast::<String>().map(|key| -> bool { panic!("bad {key:?}") })));
}
