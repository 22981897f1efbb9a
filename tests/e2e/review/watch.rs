use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use plumb_testkit::tools;

use super::{deployed, lab_app};
use crate::harness::{App, PLUMB, wait_until};

/// Runs its arguments at a pseudo-terminal, whose keyboard and screen are its own input and output.
const AT_TERMINAL: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

struct Terminal {
    child: Child,
    written: Arc<Mutex<Vec<u8>>>,
    /// How much of that has been looked at.
    seen: usize,
}

impl Terminal {
    fn start(app: &App, arguments: &[&str]) -> Self {
        let mut command = app.command(tools("python").join("bin/python"), &["-c", AT_TERMINAL, PLUMB]);
        command.args(arguments).env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let written = Arc::<Mutex<Vec<u8>>>::default();
        let (mut screen, sink) = (child.stdout.take().unwrap(), written.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child, written, seen: 0 }
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("the terminal shows `{text}`"), || {
            let written = self.written.lock().unwrap();
            let found = written[self.seen..].windows(text.len()).position(|window| window == text.as_bytes());
            found.map(|at| self.seen += at + text.len()).is_some()
        });
        self
    }

    fn answer(&mut self, answer: &str) -> &mut Self {
        writeln!(self.shows("[yes/No/details]").child.stdin.as_mut().unwrap(), "{answer}").unwrap();
        self
    }

    fn status(&mut self) -> Option<i32> {
        wait_until("the command ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_prompt_offers_details_and_the_live_view_shows_what_waits() {
    let (app, lab) = lab_app(r#"thing("b", name="b", needs=thing("a", name="a", value="detail").id)"#);
    assert_eq!(Terminal::start(&app, &["up"]).answer("no").status(), Some(8));
    assert!(lab.calls().is_empty());

    lab.fault("create", "a", "held");
    let mut terminal = Terminal::start(&app, &["up"]);
    terminal.answer("d").shows(r#"+ value: "detail""#).answer("yes");
    terminal.shows("creating  a").shows("waiting   b").shows("for Thing a").shows("1 running, 1 waiting");
    lab.release();
    assert_eq!(terminal.shows("Update done: 3 created").status(), Some(0));
}

#[test]
fn a_delete_that_was_not_previewed_is_asked_about_despite_yes() {
    let (app, lab) = deployed(r#"thing("a", name="a")"#);
    app.lab_program(r#"if pulumi.runtime.is_dry_run(): thing("a", name="a")"#);
    for (answer, status, calls) in [("n", 1, &[][..]), ("y", 0, &["delete a"])] {
        let mut terminal = Terminal::start(&app, &["up", "--yes"]);
        terminal.shows("would delete `a`, which its preview did not show").answer(answer);
        assert_eq!(terminal.status(), Some(status));
        assert_eq!(lab.calls(), calls);
    }
}

#[test]
fn an_update_outlives_the_reader_of_its_output() {
    let (app, lab) = lab_app(r#"print("hello"); thing("a", name="a")"#);
    let mut command = app.command(PLUMB, &["up", "--yes"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert!(child.wait().unwrap().success());
    assert_eq!(lab.calls(), ["create a"]);
}

#[test]
fn colour_is_for_terminals_unless_it_is_asked_for() {
    let mut app = App::new("name: app\nruntime: yaml\n");
    let is_coloured = |app: &App, arguments: &[&str]| app.ok(arguments).stdout.contains('\x1b');
    assert!(is_coloured(&app, &["preview", "--color", "always"]));
    let at_terminal = |app: &App, arguments: &[&str]| {
        let mut terminal = Terminal::start(app, arguments);
        terminal.shows("1 to create").written.lock().unwrap().windows(4).any(|window| window == b"\x1b[1m")
    };
    assert!(!at_terminal(&app, &["preview"]));
    app.unset_env("NO_COLOR");
    assert!(at_terminal(&app, &["preview"]) && !at_terminal(&app, &["preview", "--color", "never"]));
    assert!(!is_coloured(&app, &["preview"]));
}
