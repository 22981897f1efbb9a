//! The google provider on `clouds/gke.py`.

use super::Project;

const CLUSTER: &str = "
    resources:
      cluster:
        type: google:ContainerCluster
        properties:
          name: cluster
          location: us-central1-a
          initialNodeCount: 1
          removeDefaultNodePool: true
          deletionProtection: false
          resourceLabels: { stage: one }
          nodeConfig: { serviceAccount: nodes@story.example }
      pool:
        type: google:ContainerNodePool
        properties:
          name: pool
          cluster: ${cluster.name}
          location: us-central1-a
          nodeCount: 1
          nodeConfig: { machineType: e2-small }";

const REPORT: &str = "the provider did not keep `nodeConfig";

#[test]
#[ignore = "needs the google provider: run scripts/terraform-stories"]
fn a_cluster_that_drops_its_node_config_is_reported_once_and_not_replaced() {
    let mut project = Project::new("terraform-google", &["google"]);
    let (_gke, address) = project.stand_in("gke.py", &[]);
    for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
        project.app.set_env(name, format!("http://{address}"));
    }
    project.app.set_env("GCE_METADATA_HOST", &address);
    project.configure(&[
        ("google:project", "story"),
        ("google:accessToken", "dummy"),
        ("google:containerCustomEndpoint", &format!("http://{address}/v1/")),
        ("google:computeCustomEndpoint", &format!("http://{address}/compute/v1/")),
    ]);
    project.program(CLUSTER);
    let created = project.apply(&["up"]);
    assert_eq!(created.text().matches(REPORT).count(), 1, "{created}");
    assert_eq!(
        project.cloud_changes(),
        ["create cluster", "create default-pool", "delete default-pool", "create pool"]
    );

    // After a refresh, the cluster's nodeConfig is that of the other pool.
    for command in [&["up"][..], &["up", "--refresh"], &["refresh"], &["up"]] {
        let run = project.apply(&[command, &["--skip-preview"]].concat());
        assert!(run.text().matches(REPORT).count() <= 1, "{run}");
        assert_eq!(project.cloud_changes(), [""; 0], "{run}");
    }
    project.assert_settled();

    let relabelled = CLUSTER.replace("stage: one", "stage: two");
    project.program(&relabelled);
    project.apply(&["up"]);
    assert_eq!(project.cloud_changes(), ["label cluster"]);
    project.assert_settled();

    project.program(&relabelled.replace("nodes@", "others@"));
    assert!(project.steps(&[]).contains(&"replace cluster".to_owned()), "a changed input still replaces");

    project.apply(&["destroy"]);
    assert_eq!(project.cloud_changes(), ["delete pool", "delete cluster"]);
}
