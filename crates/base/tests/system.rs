//! What must hold of files and variables on every system.

use std::fs;

use plumb_base::{Environment, SHELL, file};

#[test]
fn a_stamp_tells_a_replaced_file_of_the_same_size_and_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    let stamp = || file::stamp(&path, &path.metadata().unwrap()).unwrap();
    fs::write(&path, "").unwrap();
    let before = stamp();
    assert_eq!(stamp(), before);
    let draft = file::temporary(file::PRIVATE).tempfile_in(&folder).unwrap();
    draft.as_file().set_modified(path.metadata().unwrap().modified().unwrap()).unwrap();
    draft.persist(&path).unwrap();
    file::sync_folder(folder.path()).unwrap();
    assert_ne!(stamp(), before);
    assert_eq!(file::mode(&path.metadata().unwrap()).map(|mode| mode & 0o777), cfg!(unix).then_some(0o600));
}

#[test]
fn those_who_lock_a_folder_take_turns() {
    let folder = tempfile::tempdir().unwrap();
    let count = folder.path().join("count");
    fs::write(&count, "").unwrap();
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                let _turn = file::lock_folder(folder.path()).unwrap();
                let seen = fs::read_to_string(&count).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(2));
                fs::write(&count, seen + "x").unwrap();
            });
        }
    });
    assert_eq!(fs::read_to_string(count).unwrap().len(), 8);
}

#[tokio::test]
async fn variables_are_named_as_the_system_names_them_and_reach_its_shell() {
    let environment = Environment::of_process().unwrap().with("Plumb_Word", "hello");
    assert_eq!(environment.get("PLUMB_WORD"), cfg!(windows).then_some("hello"));
    let line = if cfg!(windows) { "echo %Plumb_Word%" } else { "echo $Plumb_Word" };
    let output = environment.command(SHELL[0]).args([SHELL[1], line]).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "hello");
}
