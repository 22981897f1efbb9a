// Reads another stack. The test adds the constant `awaits`.
package main

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

type thing struct{ pulumi.CustomResourceState }

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		net, err := pulumi.NewStackReference(ctx, "organization/network/dev", nil)
		if err != nil {
			return err
		}
		zone := net.GetStringOutput(pulumi.String("zone"))
		if err := ctx.RegisterResource("lab:index:Thing", "entry", pulumi.Map{"pin": zone}, &thing{}); err != nil {
			return err
		}
		var vpc pulumi.StringInput = net.GetStringOutput(pulumi.String("vpc"))
		if awaits {
			details, err := net.GetOutputDetails("vpc")
			if err != nil {
				return err
			}
			vpc = pulumi.String(details.Value.(string))
		}
		inputs := pulumi.Map{"name": pulumi.String("nodes"), "needs": vpc}
		return ctx.RegisterResource("lab:index:Thing", "nodes", inputs, &thing{})
	})
}
