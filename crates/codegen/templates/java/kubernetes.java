package infrastructure;

import com.pulumi.Pulumi;
import com.pulumi.kubernetes.apps.v1.Deployment;
import com.pulumi.kubernetes.apps.v1.DeploymentArgs;
import com.pulumi.kubernetes.apps.v1.inputs.DeploymentSpecArgs;
import com.pulumi.kubernetes.core.v1.Service;
import com.pulumi.kubernetes.core.v1.ServiceArgs;
import com.pulumi.kubernetes.core.v1.inputs.*;
import com.pulumi.kubernetes.meta.v1.inputs.*;
import java.util.Map;

public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var labels = Map.of("app", "{{label}}");
            var nginx = ContainerArgs.builder().name("nginx").image("nginx:1.27").build();
            var pod = PodTemplateSpecArgs.builder()
                .metadata(ObjectMetaArgs.builder().labels(labels).build())
                .spec(PodSpecArgs.builder().containers(nginx).build());
            var pods = DeploymentSpecArgs.builder()
                .replicas(ctx.config().getInteger("replicas").orElse(1))
                .selector(LabelSelectorArgs.builder().matchLabels(labels).build())
                .template(pod.build());
            var deployment = new Deployment("web", DeploymentArgs.builder().spec(pods.build()).build());

            var ports = ServiceSpecArgs.builder().selector(labels).ports(ServicePortArgs.builder().port(80).build());
            var service = new Service("web", ServiceArgs.builder().spec(ports.build()).build());

            ctx.export("name", deployment.metadata().applyValue(metadata -> metadata.name().orElseThrow()));
            ctx.export("url", service.spec().applyValue(spec -> "http://" + spec.clusterIP().orElseThrow()));
        });
    }
}
