use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use plumb_project::{Home, Project};

#[test]
fn each_backend_has_its_own_selected_stack_in_a_private_file() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::new(folder.path().into());
    let project = Project::parse(Path::new("/app/Pulumi.yaml"), "name: app").unwrap();
    home.select_stack(&project, "s3://a", Some("one")).unwrap();
    home.select_stack(&project, "s3://b", Some("two")).unwrap();
    assert_eq!(home.selected_stack(&project, "s3://a").unwrap().as_deref(), Some("one"));
    let file = folder.path().join("workspaces").read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
