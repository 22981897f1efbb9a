package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)
{{import}}
func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		name := config.Get(ctx, "name")
		if name == "" {
			name = "world"
		}
		ctx.Export("greeting", pulumi.Sprintf("hello, %s", name))
		return nil
	})
}
