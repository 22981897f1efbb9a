// Uses the SDK of awkward.json under the mocks of Pulumi's own SDK, and prints what they are sent and what it gets.
package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"example.com/pulumi-awkward/sdk/go/awkward"
	_ "example.com/pulumi-awkward/sdk/go/awkward/async"
	"example.com/pulumi-awkward/sdk/go/awkward/net"
	_ "example.com/pulumi-awkward/sdk/go/awkward/types"
	_ "example.com/pulumi-large/sdk/go/large/apps/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type mocks struct{}

func show(value any) {
	text, _ := json.Marshal(value)
	fmt.Println(string(text))
}

func (mocks) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	show([]any{args.TypeToken, args.RegisterRPC.Version, args.Inputs.Mappable()})
	return args.Name, args.Inputs, nil
}

func (mocks) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	if args.Token == "awkward:index:count" {
		return resource.NewPropertyMapFromMap(map[string]any{"result": 3}), nil
	}
	return resource.PropertyMap{"imageId": args.Args["osName"], "rules": args.Args["rules"]}, nil
}

func program(ctx *pulumi.Context) error {
	_, missing := net.NewServer(ctx, "a", &net.ServerArgs{Name: pulumi.String("a"), Rules: net.RuleArray{net.RuleArgs{}}})
	show(missing.Error())
	image, err := net.GetImage(ctx, &net.GetImageArgs{OsName: "linux", Rules: []net.Rule{{FromPort: 22}}})
	if err != nil {
		return err
	}
	count, _ := awkward.Count(ctx)
	show([]any{image.ImageId, image.Rules[0].FromPort, count})

	later := net.GetImageOutput(ctx, net.GetImageOutputArgs{OsName: pulumi.String("bsd").ToStringOutput(), Rules: net.RuleArray{&net.RuleArgs{FromPort: pulumi.Int(80)}}})
	server, err := net.NewServer(ctx, "a", &net.ServerArgs{
		Name:     later.ImageId(),
		Size:     net.SizeT2Micro,
		Port:     443,
		Rules:    later.Rules(),
		Health:   net.HealthArgs{UrlPath: pulumi.StringPtr("/")},
		Password: pulumi.String("hunter2"),
	})
	if err != nil {
		return err
	}
	rule := server.Rules.Index(pulumi.Int(0))
	pulumi.All(rule.FromPort(), rule.Otherwise().FromPort(), server.Health.Retries(), server.Health.Elem().UrlPath()).ApplyT(func(all []any) int {
		show(all)
		return 0
	})
	return nil
}

func main() {
	if err := pulumi.RunErr(program, pulumi.WithMocks("app", "dev", mocks{})); err != nil {
		panic(err)
	}
	incomplete := func(ctx *pulumi.Context) error {
		ctx.Export("image", net.GetImageOutput(ctx, net.GetImageOutputArgs{}).ImageId())
		return nil
	}
	err := pulumi.RunErr(incomplete, pulumi.WithMocks("app", "dev", mocks{}))
	show(strings.Contains(fmt.Sprint(err), "the required field OsName is not set"))
}
