//! A project folder and a command line, as a user has them.
//!
//! Each [`App`] has a home, a backend and an environment of its own, so tests run side by side and never
//! see the settings of whoever runs them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::{FileExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use plumb_testkit::{checkout, tools};
use rustix::process::{Pid, Signal};
use serde_json::Value as Json;
use tempfile::TempDir;

pub const PLUMB: &str = env!("CARGO_BIN_EXE_plumb");
/// Long enough for a busy machine. It only keeps a hung test from hanging the suite.
const PATIENCE: Duration = Duration::from_secs(300);

/// A project named `app` in `<root>/app`, with its state in `<root>/backend`.
pub struct App {
    root: TempDir,
    env: BTreeMap<String, OsString>,
}

impl App {
    /// An empty folder, with no project and no stack.
    pub fn empty() -> Self {
        let mut app = Self { root: tempfile::tempdir().unwrap(), env: BTreeMap::new() };
        for folder in ["app", "backend", "bin", "home", "tmp"] {
            std::fs::create_dir(app.root().join(folder)).unwrap();
        }
        app.set_env("PATH", std::env::var_os("PATH").unwrap());
        app.add_to_path(&app.root().join("bin"));
        app.set_env("HOME", app.root().join("home"));
        // Pulumi does not go by HOME.
        app.set_env("PULUMI_HOME", app.root().join("home/.pulumi"));
        app.set_env("TMPDIR", app.root().join("tmp"));
        app.set_env("PULUMI_BACKEND_URL", format!("file://{}/backend", app.root().display()));
        app.set_env("PULUMI_CONFIG_PASSPHRASE", "correct horse");
        app.set_env("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true");
        app.set_env("PULUMI_SKIP_UPDATE_CHECK", "true");
        app.set_env("PYTHONDONTWRITEBYTECODE", "1");
        app.set_env("LANG", "C.UTF-8");
        app.set_env("NO_COLOR", "1");
        app
    }

    /// A project with this `Pulumi.yaml`, and the selected stack `dev`.
    pub fn new(project_file: &str) -> Self {
        let app = Self::empty();
        app.write("Pulumi.yaml", project_file);
        app.ok(&["stack", "init", "dev"]);
        app
    }

    /// A Python project on the SDK of this tool set. Write its `__main__.py`.
    pub fn python(set: &str) -> Self {
        let mut app = Self::new("name: app\nruntime: python\n");
        app.add_to_path(&tools(set).join("bin"));
        app
    }

    /// A Node project on the packages of this tool set. Write its `main` file, in JavaScript or TypeScript.
    pub fn node(set: &str, main: &str) -> Self {
        let app = Self::new("name: app\nruntime: nodejs\n");
        app.write("package.json", &format!(r#"{{"name": "app", "main": "{main}"}}"#));
        let options =
            r#""target": "es2020", "module": "commonjs", "moduleResolution": "node", "skipLibCheck": true"#;
        app.write("tsconfig.json", &format!(r#"{{"compilerOptions": {{{options}}}}}"#));
        symlink(tools(set).join("node_modules"), app.dir().join("node_modules")).unwrap();
        app
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The project's folder, in which commands run.
    pub fn dir(&self) -> PathBuf {
        self.root().join("app")
    }

    /// Writes a file, by its path from the project's folder.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.dir().join(path)).unwrap()
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    pub fn unset_env(&mut self, name: &str) {
        self.env.remove(name);
    }

    /// Puts a folder first on the PATH.
    pub fn add_to_path(&mut self, folder: &Path) {
        let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&self.env["PATH"]));
        self.set_env("PATH", std::env::join_paths(folders).unwrap());
    }

    /// Any program, in the project's folder and environment.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(self.dir()).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// Starts a command, and leaves it running.
    pub fn spawn(&self, mut command: Command) -> Running {
        // Files, unlike pipes, neither fill up nor stay open in a process that outlives the command.
        let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(output[0].try_clone().unwrap()).stderr(output[1].try_clone().unwrap());
        Running { child: command.process_group(0).spawn().unwrap(), output, root: self.root().to_owned() }
    }

    /// Starts `plumb`, and leaves it running.
    pub fn start(&self, arguments: &[&str]) -> Running {
        self.spawn(self.command(PLUMB, arguments))
    }

    /// Runs `plumb`, whatever comes of it.
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.start(arguments).wait()
    }

    /// Runs `plumb` with this standard input.
    pub fn feed(&self, arguments: &[&str], input: &str) -> Run {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        file.rewind().unwrap();
        let mut command = self.command(PLUMB, arguments);
        command.stdin(file);
        self.spawn(command).wait()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Run {
        self.run(arguments).succeeded()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> Run {
        let run = self.run(arguments);
        assert!(run.code.is_some_and(|code| code != 0) && !run.stderr.contains("panicked"), "{run}");
        run
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Json {
        let run = self.ok(arguments);
        serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}\n{run}"))
    }

    /// `plumb up --yes --skip-preview`, which must succeed.
    #[track_caller]
    pub fn up(&self) -> Run {
        self.ok(&["up", "--yes", "--skip-preview"])
    }

    /// The stack's outputs, with secrets shown.
    #[track_caller]
    pub fn outputs(&self) -> Json {
        self.json(&["stack", "output", "--json", "--show-secrets"])
    }

    /// The entries of the state, as `stack export` gives them.
    #[track_caller]
    pub fn resources(&self) -> Vec<Json> {
        self.json(&["stack", "export"])["deployment"]["resources"].as_array().cloned().unwrap_or_default()
    }

    /// The first entry with this name.
    #[track_caller]
    pub fn resource(&self, name: &str) -> Json {
        let is_named = |resource: &Json| resource["urn"].as_str().unwrap().ends_with(&format!("::{name}"));
        self.resources().into_iter().find(is_named).unwrap_or_else(|| panic!("the state has no {name}"))
    }

    #[track_caller]
    pub fn urn(&self, name: &str) -> String {
        self.resource(name)["urn"].as_str().unwrap().to_owned()
    }

    /// Puts a shell script on the PATH.
    pub fn install_script(&self, name: &str, script: &str) {
        let (path, text) = (format!("../bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        // A child writes it: a file that this process had open for writing could be busy when it is run.
        let install = ["-c", "printf %s \"$1\" > \"$0\" && chmod +x \"$0\"", &path, &text];
        self.spawn(self.command("sh", &install)).wait().succeeded();
    }

    /// Makes each command wait for its passphrase, until it is written to the pipe that this gives.
    pub fn pipe_passphrase(&mut self) -> PathBuf {
        let pipe = self.root().join("passphrase");
        self.spawn(self.command("mkfifo", &[pipe.to_str().unwrap()])).wait().succeeded();
        self.unset_env("PULUMI_CONFIG_PASSPHRASE");
        self.set_env("PULUMI_CONFIG_PASSPHRASE_FILE", &pipe);
        pipe
    }

    /// Installs the provider of `tests/lab` as the package `lab`, and gives its pretend cloud.
    pub fn install_lab(&mut self) -> Lab {
        let lab = Lab(self.root().join("cloud"));
        for folder in ["objects", "faults"] {
            std::fs::create_dir_all(lab.0.join(folder)).unwrap();
        }
        let (python, source) = (tools("python").join("bin/python"), checkout().join("tests/lab"));
        let script = format!("exec '{}' '{}/provider.py' \"$@\"", python.display(), source.display());
        self.install_script("pulumi-resource-lab", &script);
        std::fs::copy(source.join("prelude.py"), self.dir().join("lab.py")).unwrap();
        self.set_env("LAB_CLOUD", &lab.0);
        lab
    }

    /// Writes a Python program that can use `pulumi`, `Opts`, and the functions of `tests/lab/prelude.py`.
    pub fn lab_program(&self, source: &str) {
        let imports = "import pulumi; from pulumi import ResourceOptions as Opts; from lab import *";
        self.write("__main__.py", &format!("{imports}\n{}\n", unindent(source)));
    }
}

/// The pretend cloud of `tests/lab/provider.py`, which describes its faults.
pub struct Lab(PathBuf);

impl Lab {
    /// Plans the faults of the next calls of `verb` on the resource `name`.
    pub fn fault(&self, verb: &str, name: &str, faults: &str) {
        std::fs::write(self.0.join(format!("faults/{verb}-{name}")), faults).unwrap();
    }

    /// The changes since the last look, such as `create a`.
    pub fn calls(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.0.join("calls.log")).unwrap_or_default();
        std::fs::write(self.0.join("calls.log"), "").unwrap();
        log.lines().map(str::to_owned).collect()
    }

    /// The live objects, by id.
    pub fn objects(&self) -> BTreeMap<String, Json> {
        let files = self.0.join("objects").read_dir().unwrap();
        let objects =
            files.map(|file| serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap());
        objects.map(|object: Json| (object["id"].as_str().unwrap().to_owned(), object)).collect()
    }

    /// Makes or replaces an object behind the engine's back.
    pub fn tamper(&self, id: &str, mut object: Json) {
        (object["id"], object["name"]) = (id.into(), id.into());
        std::fs::write(self.0.join("objects").join(id), object.to_string()).unwrap();
    }

    /// Removes an object behind the engine's back.
    pub fn lose(&self, id: &str) {
        std::fs::remove_file(self.0.join("objects").join(id)).unwrap();
    }

    /// Returns once a call has reached a planned `hang`, `stall` or `held`.
    pub fn wait_until_stuck(&self) {
        wait_until("the planned fault is reached", || std::fs::remove_file(self.0.join("stuck")).is_ok());
    }

    /// Lets a `held` call answer.
    pub fn release(&self) {
        std::fs::write(self.0.join("released"), "").unwrap();
    }
}

/// A command that has been started. It is killed if the test ends first.
pub struct Running {
    child: Child,
    output: [std::fs::File; 2],
    root: PathBuf,
}

impl Running {
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Returns once the command has written `text` to its standard error.
    pub fn wait_to_hear(&self, text: &str) {
        wait_until(&format!("the command says `{text}`"), || {
            let mut said = vec![0; self.output[1].metadata().unwrap().len() as usize];
            self.output[1].read_exact_at(&mut said, 0).unwrap();
            String::from_utf8_lossy(&said).contains(text)
        });
    }

    pub fn wait(mut self) -> Run {
        wait_until("the command ends", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.output.each_mut().map(|file| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
            text
        });
        Run { code: self.child.wait().unwrap().code(), stdout, stderr, root: self.root.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a command did. Its `Display` leaves out what differs from run to run, and so suits a snapshot.
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    root: PathBuf,
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{self}");
        self
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts that one of the streams holds `expected`.
    #[track_caller]
    pub fn says(&self, expected: &str) -> &Self {
        assert!(self.text().contains(expected), "expected `{expected}` in\n{self}");
        self
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let varying = regex::Regex::new(r"(?m) \((\d+[hms] ?)+\)|^  … still.*\n").unwrap();
        writeln!(f, "exit: {}", self.code.map_or("by a signal".to_owned(), |code| code.to_string()))?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                let text = text.replace(&self.root.display().to_string(), "[root]");
                write!(f, "--- {name}\n{}", varying.replace_all(&text, ""))?;
            }
        }
        Ok(())
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_reached: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_reached() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Takes off the indentation that the lines share, so that a program can be indented with the test.
pub fn unindent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let shared = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line.get(shared..).unwrap_or_default()).collect();
    lines.join("\n").trim_start_matches('\n').to_owned()
}
