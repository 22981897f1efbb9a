// Takes an inline and a local program through their lives with the Go Automation API.
package main

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func program(ctx *pulumi.Context) error {
	if config.GetBool(ctx, "crash") {
		panic("the program gave up")
	}
	var web struct{ pulumi.CustomResourceState }
	ctx.Export("password", config.RequireSecret(ctx, "password"))
	return ctx.RegisterResource("lab:index:Thing", "web", pulumi.Map{"name": pulumi.String("web")}, &web)
}

func must[T any](value T, err error) T {
	check(err == nil, err)
	return value
}

func check(holds bool, about any) {
	if !holds {
		panic(about)
	}
}

func main() {
	ctx := context.Background()
	_, err := auto.SelectStackInlineSource(ctx, "dev", "inline", program)
	check(auto.IsSelectStack404Error(err), err)
	stack := must(auto.NewStackInlineSource(ctx, "dev", "inline", program))
	_, err = auto.NewStackInlineSource(ctx, "dev", "inline", program)
	check(auto.IsCreateStack409Error(err), err)
	must(0, stack.SetConfig(ctx, "password", auto.ConfigValue{Value: "hunter2", Secret: true}))
	check(must(stack.Preview(ctx)).ChangeSummary["create"] == 2, "the preview's summary")

	stream := make(chan events.EngineEvent, 1000)
	password := must(stack.Up(ctx, optup.EventStreams(stream))).Outputs["password"]
	check(password.Secret && password.Value == "hunter2", password)
	summaries := 0
	for event := range stream {
		check(event.Error == nil, event.Error)
		if event.SummaryEvent != nil {
			summaries++
		}
	}
	check(summaries == 1, summaries)

	must(stack.Refresh(ctx))
	must(0, stack.SetConfig(ctx, "crash", auto.ConfigValue{Value: "true"}))
	_, err = stack.Up(ctx)
	check(auto.IsRuntimeError(err), err)
	must(stack.Destroy(ctx))
	must(0, stack.Workspace().RemoveStack(ctx, "dev"))

	local := must(auto.UpsertStackLocalSource(ctx, "dev", "local"))
	check(must(local.Up(ctx)).Outputs["key"].Secret, "the local program's output")
	must(local.Destroy(ctx))
	fmt.Println("all went well")
}
