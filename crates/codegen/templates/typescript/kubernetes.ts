import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const replicas = new pulumi.Config().getNumber("replicas") ?? 1;
const labels = { app: "{{label}}" };

const deployment = new k8s.apps.v1.Deployment("web", {
    spec: {
        replicas,
        selector: { matchLabels: labels },
        template: {
            metadata: { labels },
            spec: { containers: [{ name: "nginx", image: "nginx:1.27" }] },
        },
    },
});

const service = new k8s.core.v1.Service("web", {
    spec: { selector: labels, ports: [{ port: 80 }] },
});

export const name = deployment.metadata.name;
export const url = pulumi.interpolate`http://${service.spec.clusterIP}`;
