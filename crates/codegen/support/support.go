// Package support is what the generated code has in common. Programs do not import it.
package support

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Input is a T, or what will become one.
type Input[T any] interface {
	pulumi.Input
	IsInputOf(T)
}

// Array is a list of inputs.
type Array[T any] []Input[T]

func (Array[T]) ElementType() reflect.Type { return reflect.TypeFor[[]T]() }
func (Array[T]) IsInputOf([]T)             {}

// Map is a map of inputs.
type Map[T any] map[string]Input[T]

func (Map[T]) ElementType() reflect.Type { return reflect.TypeFor[map[string]T]() }
func (Map[T]) IsInputOf(map[string]T)    {}

// ArrayOutput is the output of a list, whose items have outputs of the type O.
type ArrayOutput[T any, O pulumi.Output] struct{ *pulumi.OutputState }

func (ArrayOutput[T, O]) ElementType() reflect.Type { return reflect.TypeFor[[]T]() }
func (ArrayOutput[T, O]) IsInputOf([]T)             {}

// Index gives an item, and fails if there is none.
func (o ArrayOutput[T, O]) Index(index pulumi.IntInput) O {
	return pulumi.All(o, index).ApplyT(func(both []any) (item T, err error) {
		items, at := both[0].([]T), both[1].(int)
		if at < 0 || at >= len(items) {
			return item, fmt.Errorf("a list of %d has no item %d", len(items), at)
		}
		return items[at], nil
	}).(O)
}

// MapOutput is the output of a map, whose values have outputs of the type O.
type MapOutput[T any, O pulumi.Output] struct{ *pulumi.OutputState }

func (MapOutput[T, O]) ElementType() reflect.Type { return reflect.TypeFor[map[string]T]() }
func (MapOutput[T, O]) IsInputOf(map[string]T)    {}

// MapIndex gives a key's value, or the zero value.
func (o MapOutput[T, O]) MapIndex(key pulumi.StringInput) O {
	return pulumi.All(o, key).ApplyT(func(both []any) T { return both[0].(map[string]T)[both[1].(string)] }).(O)
}

// Field gives a field of the struct that an output holds or points to, or with no name the struct itself.
func Field[O pulumi.Output](output pulumi.Output, name string) O {
	var result O
	wanted := result.ElementType()
	get := func(given []reflect.Value) []reflect.Value {
		value, found := reflect.Indirect(given[0]), reflect.New(wanted).Elem()
		if value.IsValid() && name != "" {
			value = value.FieldByName(name)
		}
		if value.IsValid() && value.Type() == wanted {
			found.Set(value)
		} else if value.IsValid() {
			found.Set(reflect.New(value.Type()))
			found.Elem().Set(value)
		}
		return []reflect.Value{found}
	}
	signature := reflect.FuncOf([]reflect.Type{output.ElementType()}, []reflect.Type{wanted}, false)
	return output.ApplyT(reflect.MakeFunc(signature, get).Interface()).(O)
}

// What the tag `plumb` says of a field, as JSON.
type rules struct {
	Required, Secret, Constant, Text bool
	Default                          any
	Variables                        []string
}

func (r rules) preset() (any, error) {
	for _, variable := range r.Variables {
		text, parsed := os.Getenv(variable), any(nil)
		if text != "" && r.Text {
			return text, nil
		} else if text != "" && json.Unmarshal([]byte(text), &parsed) != nil {
			return nil, fmt.Errorf("the variable %s does not hold a value of its type", variable)
		} else if text != "" {
			return parsed, nil
		}
	}
	return r.Default, nil
}

func object(value reflect.Value) (pulumi.Map, error) {
	fields := pulumi.Map{}
	for index := range value.NumField() {
		field, own := value.Type().Field(index), rules{}
		// A field without rules has no such tag.
		_ = json.Unmarshal([]byte(field.Tag.Get("plumb")), &own)
		given, err := input(value.Field(index))
		if err == nil && (given == nil || own.Constant) {
			var preset any
			if preset, err = own.preset(); err == nil {
				given, err = input(reflect.ValueOf(preset))
			}
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", field.Name, err)
		case given == nil && own.Required:
			return nil, fmt.Errorf("the required field %s is not set", field.Name)
		case given != nil && own.Secret:
			given = pulumi.ToSecret(given).(pulumi.Input)
		}
		if given != nil {
			fields[field.Tag.Get("pulumi")] = given
		}
	}
	return fields, nil
}

// Turns generated types into the SDK's own. Outputs stay where they are, so the values beside them stay known.
func input(value reflect.Value) (_ pulumi.Input, err error) {
	switch value.Kind() {
	case reflect.Invalid:
		return nil, nil
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map:
		if value.IsNil() {
			return nil, nil
		}
	}
	switch whole := value.Interface().(type) {
	case pulumi.Resource:
		return pulumi.NewResourceInput(whole), nil
	case pulumi.Output, pulumi.AssetOrArchive:
		return whole.(pulumi.Input), nil
	}
	switch kind := value.Kind(); {
	case kind == reflect.Interface || kind == reflect.Pointer:
		return input(value.Elem())
	case kind == reflect.Struct:
		return object(value)
	case kind == reflect.Slice:
		items := make(pulumi.Array, value.Len())
		for index := 0; index < len(items) && err == nil; index++ {
			items[index], err = input(value.Index(index))
		}
		return items, err
	case kind == reflect.Map && value.Type().Key().Kind() == reflect.String:
		entries := pulumi.Map{}
		for entry := value.MapRange(); entry.Next() && err == nil; {
			entries[entry.Key().String()], err = input(entry.Value())
		}
		return entries, err
	case kind == reflect.String:
		return pulumi.String(value.String()), nil
	case kind == reflect.Bool:
		return pulumi.Bool(value.Bool()), nil
	case value.CanInt() || value.CanUint() || value.CanFloat():
		return pulumi.Float64(value.Convert(reflect.TypeFor[float64]()).Float()), nil
	}
	return nil, fmt.Errorf("a %v cannot be an input", value.Type())
}

var references sync.Map

// The fields of `args`, which may be nil, and the engine's reference to a parameterized package.
func prepare[A any](ctx *pulumi.Context, token string, args *A) (pulumi.Map, string, error) {
	if args == nil {
		args = new(A)
	}
	fields, err := object(reflect.ValueOf(args).Elem())
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", token, err)
	} else if plugin.Parameterization == nil {
		return fields, "", nil
	}
	register, _ := references.LoadOrStore(ctx, sync.OnceValues(func() (*rpc.RegisterPackageResponse, error) {
		return ctx.RegisterPackage(plugin)
	}))
	answer, err := register.(func() (*rpc.RegisterPackageResponse, error))()
	return fields, answer.GetRef(), err
}

// Puts the plugin's version and source before the program's own options.
func withPlugin[O any](given []O) []O {
	if plugin.Parameterization != nil {
		return given
	}
	version, source := any(pulumi.Version(plugin.Version)), any(pulumi.PluginDownloadURL(plugin.DownloadUrl))
	return append([]O{version.(O), source.(O)}, given...)
}

// Kind is what the schema says of a type of resource.
type Kind struct {
	Token                                    string
	IsComponent                              bool
	Aliases, SecretOutputs, ReplaceOnChanges []string
}

func (kind Kind) options(given []pulumi.ResourceOption) []pulumi.ResourceOption {
	own := []pulumi.ResourceOption{pulumi.AdditionalSecretOutputs(kind.SecretOutputs), pulumi.ReplaceOnChanges(kind.ReplaceOnChanges)}
	for _, token := range kind.Aliases {
		own = append(own, pulumi.Aliases([]pulumi.Alias{{Type: pulumi.String(token)}}))
	}
	return withPlugin(append(own, given...))
}

// Register declares a resource.
func Register[R pulumi.Resource, A any](ctx *pulumi.Context, kind Kind, name string, args *A, resource R, opts []pulumi.ResourceOption) (R, error) {
	fields, reference, err := prepare(ctx, kind.Token, args)
	if err == nil && kind.IsComponent {
		err = ctx.RegisterPackageRemoteComponentResource(kind.Token, name, fields, resource, reference, kind.options(opts)...)
	} else if err == nil {
		err = ctx.RegisterPackageResource(kind.Token, name, fields, resource, reference, kind.options(opts)...)
	}
	return resource, err
}

// Read looks up an object that the stack does not manage.
func Read[R pulumi.CustomResource](ctx *pulumi.Context, kind Kind, name string, id pulumi.IDInput, resource R, opts []pulumi.ResourceOption) (R, error) {
	fields, reference, err := prepare[struct{}](ctx, kind.Token, nil)
	if err == nil {
		err = ctx.ReadPackageResource(kind.Token, name, id, fields, resource, reference, kind.options(opts)...)
	}
	return resource, err
}

// Invoke calls a function, and waits for its result.
func Invoke[R, A any](ctx *pulumi.Context, token string, args *A, opts []pulumi.InvokeOption) (*R, error) {
	fields, reference, err := prepare(ctx, token, args)
	if err != nil {
		return nil, err
	}
	result := new(R)
	return result, ctx.InvokePackage(token, fields, result, reference, withPlugin(opts)...)
}

// InvokeOutput calls a function once its arguments are known.
func InvokeOutput[O pulumi.Output, A any](ctx *pulumi.Context, token string, args *A, opts []pulumi.InvokeOption) (output O) {
	fields, reference, err := prepare(ctx, token, args)
	resolve := func(*pulumi.Context) (string, error) { return reference, err }
	options := pulumi.InvokeOutputOptions{PackageRefF: resolve, InvokeOptions: withPlugin(opts)}
	return ctx.InvokeOutput(token, fields, output, options).(O)
}

// Call calls a method of a resource.
func Call[O pulumi.Output, A any](ctx *pulumi.Context, token string, args *A, self pulumi.Resource) (output O, _ error) {
	fields, reference, err := prepare(ctx, token, args)
	if err != nil {
		return output, err
	}
	result, err := ctx.CallPackage(token, fields, output, self, reference)
	if err != nil {
		return output, err
	}
	return result.(O), nil
}

// Only unwraps a result that is one value, which a provider sends as the one field of a map.
func Only[T any](result *map[string]T, err error) (value T, _ error) {
	if err == nil {
		for _, value = range *result {
		}
	}
	return value, err
}

// OnlyOutput is Only for an output.
func OnlyOutput(result pulumi.MapOutput, err error) (pulumi.AnyOutput, error) {
	if err != nil {
		return pulumi.AnyOutput{}, err
	}
	return result.ApplyT(func(all map[string]any) (any, error) { return Only(&all, nil) }).(pulumi.AnyOutput), nil
}
