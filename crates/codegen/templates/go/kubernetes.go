package main

import (
	apps "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	core "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	meta "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		replicas := 1
		if config.Get(ctx, "replicas") != "" {
			replicas = config.RequireInt(ctx, "replicas")
		}
		labels := pulumi.StringMap{"app": pulumi.String("{{label}}")}
		nginx := core.ContainerArgs{Name: pulumi.String("nginx"), Image: pulumi.String("nginx:1.27")}

		deployment, err := apps.NewDeployment(ctx, "web", &apps.DeploymentArgs{
			Spec: apps.DeploymentSpecArgs{
				Replicas: pulumi.Int(replicas),
				Selector: meta.LabelSelectorArgs{MatchLabels: labels},
				Template: core.PodTemplateSpecArgs{
					Metadata: meta.ObjectMetaArgs{Labels: labels},
					Spec:     core.PodSpecArgs{Containers: core.ContainerArray{nginx}},
				},
			},
		})
		if err != nil {
			return err
		}

		service, err := core.NewService(ctx, "web", &core.ServiceArgs{
			Spec: core.ServiceSpecArgs{
				Selector: labels,
				Ports:    core.ServicePortArray{core.ServicePortArgs{Port: pulumi.Int(80)}},
			},
		})
		if err != nil {
			return err
		}

		ctx.Export("name", deployment.Metadata.Name())
		ctx.Export("url", pulumi.Sprintf("http://%s", service.Spec.ClusterIP().Elem()))
		return nil
	})
}
