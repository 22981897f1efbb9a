//! One program for all of `rust.rs`, so that it is compiled once. The config key `story` says what it does.

use plumb::{Alias, Archive, Asset, Config, Error, Hook, Options, StackReference, component_with_options};
use plumb_command::local::{Command, CommandArgs, RunArgs, run};
use plumb_random::{RandomPassword, RandomPasswordArgs, RandomPet, RandomPetArgs};

fn main() {
    plumb::run(program)
}

fn program() -> plumb::Result {
    let story: String = Config::new().require("story")?;
    let farewell = Hook::new("farewell", |call| Ok(std::fs::write("farewell.txt", &call.id)?));
    if story == "reference" {
        plumb::export("copy", StackReference::new("dev").require::<String>("shout"));
        return Ok(());
    }

    let prefix = Options::new().transform(|resource| {
        if resource.name() == "pet" {
            resource.set(["prefix"], "big");
        }
        Ok(())
    });
    let pet = component_with_options("test:index:Pen", "pen", prefix, |pen| {
        let pet = RandomPet::new("pet", RandomPetArgs::new());
        pen.export("pet", pet.id());
        pet
    });
    plumb::export("pet", pet.id());

    match story.as_str() {
        "error" => return Err(Error::new("given up")),
        "panic" => return Ok(plumb::export("late", pet.id().map(|_| -> bool { panic!("too late") }))),
        "exit" => std::process::exit(0),
        "refused" => {
            return Ok(plumb::export(
                "late",
                Command::new("bad", CommandArgs::new().create("exit 7")).stdout(),
            ));
        }
        _ => {}
    }

    let (name, options) = match story.as_str() {
        "renamed" => ("key", Options::new().alias(Alias::new().name("password"))),
        _ => ("password", Options::new()),
    };
    let password =
        RandomPassword::with_options(name, RandomPasswordArgs::new().length(12).special(false), options);
    let shout = RunArgs::new().command("tr a-z A-Z").stdin(password.result()).logging("none");
    plumb::export("shout", run(shout).stdout());
    plumb::export("files", Archive::of([("a.txt", Asset::text("a"))]));
    plumb::export("large", "x".repeat(300_000));
    plumb::log::warn("a warning with 100% é");
    if story != "renamed" {
        let args = CommandArgs::new().create("echo $PET").environment([("PET", pet.id())]);
        Command::with_options("echo", args, Options::new().after_delete(farewell).ignore_changes(["create"]));
    }
    Ok(())
}
