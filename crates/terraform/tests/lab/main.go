// A protocol 6 provider for what no small published one has: dynamic and write-only values, nested
// attributes, private state, a state upgrade, and failures on demand. Each thing is a file in `dir`.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	settings "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

var dir string

type lab struct{}

func (lab) Metadata(_ context.Context, _ provider.MetadataRequest, r *provider.MetadataResponse) {
	r.TypeName = "lab"
}

func (lab) Schema(_ context.Context, _ provider.SchemaRequest, r *provider.SchemaResponse) {
	r.Schema.Attributes = map[string]settings.Attribute{"dir": settings.StringAttribute{Required: true}}
}

func (lab) Configure(ctx context.Context, q provider.ConfigureRequest, r *provider.ConfigureResponse) {
	r.Diagnostics.Append(q.Config.GetAttribute(ctx, path.Root("dir"), &dir)...)
}

func (lab) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (lab) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return thing{} }}
}

type thing struct{}

func (thing) Metadata(_ context.Context, _ resource.MetadataRequest, r *resource.MetadataResponse) {
	r.TypeName = "lab_thing"
}

// Version 0 has a list `tag`, which version 1 joins into `label`.
func thingSchema(version int64) schema.Schema {
	attributes := map[string]schema.Attribute{
		"id":       schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
		"name":     schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"content":  schema.StringAttribute{Optional: true},
		"size":     schema.NumberAttribute{Optional: true},
		"extra":    schema.DynamicAttribute{Optional: true},
		"token_wo": schema.StringAttribute{Optional: true, WriteOnly: true},
		"fault":    schema.StringAttribute{Optional: true},
		"rule": schema.SetNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{
			Attributes: map[string]schema.Attribute{
				"port":    schema.Int64Attribute{Required: true},
				"key":     schema.StringAttribute{Optional: true, Sensitive: true},
				"rule_id": schema.StringAttribute{Computed: true},
			},
		}},
	}
	if version == 0 {
		attributes["tag"] = schema.ListAttribute{Optional: true, ElementType: types.StringType}
	} else {
		attributes["label"] = schema.StringAttribute{Optional: true}
	}
	timeouts := schema.SingleNestedBlock{Attributes: map[string]schema.Attribute{"update": schema.StringAttribute{Optional: true}}}
	return schema.Schema{Version: version, Attributes: attributes, Blocks: map[string]schema.Block{"timeouts": timeouts}}
}

func (thing) Schema(_ context.Context, _ resource.SchemaRequest, r *resource.SchemaResponse) {
	r.Schema = thingSchema(1)
	if os.Getenv("LAB_OLD_SCHEMA") != "" {
		r.Schema = thingSchema(0)
	}
}

func (thing) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	old := thingSchema(0)
	upgrade := func(ctx context.Context, q resource.UpgradeStateRequest, r *resource.UpgradeStateResponse) {
		var tags []string
		r.State.Raw = tftypes.NewValue(r.State.Schema.Type().TerraformType(ctx), nil)
		q.State.GetAttribute(ctx, path.Root("tag"), &tags)
		r.State.SetAttribute(ctx, path.Root("label"), strings.Join(tags, ","))
		r.State.SetAttribute(ctx, path.Root("id"), text(q.State.Raw, "id"))
		r.State.SetAttribute(ctx, path.Root("name"), text(q.State.Raw, "name"))
	}
	return map[int64]resource.StateUpgrader{0: {PriorSchema: &old, StateUpgrader: upgrade}}
}

// The string at a path of attributes, or "".
func text(value tftypes.Value, names ...string) (found string) {
	for _, name := range names {
		attributes := map[string]tftypes.Value{}
		if value.As(&attributes) != nil || attributes[name].Type() == nil {
			return ""
		}
		value = attributes[name]
	}
	_ = value.As(&found)
	return found
}

func file(value tftypes.Value) string { return filepath.Join(dir, text(value, "name")) }

// Writes the thing, and returns its plan with every unknown filled in.
func write(plan tftypes.Value, suffix string) tftypes.Value {
	if err := os.WriteFile(file(plan), []byte(text(plan, "content")+suffix), 0o600); err != nil {
		panic(err)
	}
	filled, _ := tftypes.Transform(plan, func(_ *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if !value.IsKnown() {
			return tftypes.NewValue(tftypes.String, text(plan, "name")), nil
		}
		return value, nil
	})
	return filled
}

func (thing) Create(ctx context.Context, q resource.CreateRequest, r *resource.CreateResponse) {
	fault := text(q.Plan.Raw, "fault")
	if fault == "refuse" {
		r.Diagnostics.AddAttributeError(path.Root("token_wo"), "Bad token", text(q.Config.Raw, "token_wo")+" has expired")
		return
	}
	r.State.Raw = write(q.Plan.Raw, text(q.Config.Raw, "token_wo"))
	r.Private.SetKey(ctx, "receipt", []byte(`"kept"`))
	switch fault {
	case "partial":
		r.Diagnostics.AddError("Not ready", "it never became healthy")
	case "crash":
		panic("the lab is on fire")
	case "noisy":
		fmt.Print(strings.Repeat("noise\n", 100_000))
		r.Diagnostics.AddWarning("Noisy", "")
	case "hang":
		// Until the test lets it go, or the call is cancelled.
		for _, err := os.Stat(file(q.Plan.Raw) + ".go"); err != nil && ctx.Err() == nil; _, err = os.Stat(file(q.Plan.Raw) + ".go") {
			time.Sleep(10 * time.Millisecond)
		}
		if ctx.Err() != nil {
			r.Diagnostics.AddError("Cancelled", ctx.Err().Error())
		}
	}
}

func (thing) Read(ctx context.Context, q resource.ReadRequest, r *resource.ReadResponse) {
	if text(q.State.Raw, "fault") == "slow-read" {
		write(q.State.Raw, "reading")
		<-ctx.Done()
		r.Diagnostics.AddError("Cancelled", ctx.Err().Error())
	} else if content, err := os.ReadFile(file(q.State.Raw)); err != nil {
		r.State.RemoveResource(ctx)
	} else if len(content) > 0 {
		r.State.SetAttribute(ctx, path.Root("content"), string(content))
	}
}

func (thing) Update(ctx context.Context, q resource.UpdateRequest, r *resource.UpdateResponse) {
	if receipt, _ := q.Private.GetKey(ctx, "receipt"); receipt == nil {
		r.Diagnostics.AddError("Private state was lost", "")
		return
	}
	r.State.Raw = write(q.Plan.Raw, text(q.Plan.Raw, "timeouts", "update"))
}

func (thing) Delete(_ context.Context, q resource.DeleteRequest, r *resource.DeleteResponse) {
	if err := os.Remove(file(q.State.Raw)); err != nil {
		r.Diagnostics.AddError("Cannot delete", err.Error())
	}
}

func (thing) ImportState(ctx context.Context, q resource.ImportStateRequest, r *resource.ImportStateResponse) {
	r.State.SetAttribute(ctx, path.Root("id"), q.ID)
	r.State.SetAttribute(ctx, path.Root("name"), q.ID)
	r.Private.SetKey(ctx, "receipt", []byte(`"kept"`))
}

func main() {
	options := providerserver.ServeOpts{Address: "example.test/plumb/lab"}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return lab{} }, options); err != nil {
		log.Fatal(err)
	}
}
