use plumb::Config;
use plumb_kubernetes::{apps::v1::*, core::v1::*, meta::v1::*};

fn main() {
    plumb::run(program)
}

fn program() -> plumb::Result {
    let replicas = Config::new().get("replicas")?.unwrap_or(1);
    let labels = [("app", "{{label}}")];

    let nginx = ContainerArgs::new().name("nginx").image("nginx:1.27");
    let pod = PodTemplateSpecArgs::new()
        .metadata(ObjectMetaArgs::new().labels(labels))
        .spec(PodSpecArgs::new().containers([nginx]));
    let spec = DeploymentSpecArgs::new()
        .replicas(replicas)
        .selector(LabelSelectorArgs::new().match_labels(labels))
        .template(pod);
    let deployment = Deployment::new("web", DeploymentArgs::new().spec(spec));

    let spec = ServiceSpecArgs::new().selector(labels).ports([ServicePortArgs::new().port(80)]);
    let service = Service::new("web", ServiceArgs::new().spec(spec));

    plumb::export("name", deployment.metadata().name());
    plumb::export("url", plumb::format!("http://{}", service.spec().cluster_ip()));
    Ok(())
}
