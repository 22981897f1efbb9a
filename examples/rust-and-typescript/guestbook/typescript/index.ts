import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const password = config.requireSecret("password");
const secret = new k8s.core.v1.Secret("redis", { stringData: { password } });
const login = { name: "REDIS_PASSWORD", valueFrom: { secretKeyRef: { name: secret.metadata.name, key: "password" } } };

const redis = tier("redis", "redis:8", 6379, 1, [login]);
const url = { name: "REDIS_URL", value: pulumi.interpolate`redis://${redis.metadata.name}` };
const web = tier("web", "nginx:1.27", 80, config.getNumber("replicas") ?? 2, [login, url]);

export const address = web.spec.clusterIP;

function tier(name: string, image: string, port: number, replicas: number, env: k8s.types.input.core.v1.EnvVar[]) {
    const labels = { tier: name };
    new k8s.apps.v1.Deployment(name, {
        spec: {
            replicas,
            selector: { matchLabels: labels },
            template: { metadata: { labels }, spec: { containers: [{ name, image, env }] } },
        },
    });
    return new k8s.core.v1.Service(name, { spec: { selector: labels, ports: [{ port }] } });
}
