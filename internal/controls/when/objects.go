package when

import (
	"errors"
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// objectType shows a Go value to CEL as an object. Unlike a map's keys, its fields are checked when a
// policy is loaded, and each is worked out only when it is read.
type objectType[T any] struct {
	*cel.Type
	fields map[string]field[T]
}

type field[T any] struct {
	celType *cel.Type
	get     func(*T) ref.Val
}

var callType = &objectType[fold.Call]{cel.ObjectType("agentlog.Call", traits.IndexerType), map[string]field[fold.Call]{
	"tool":   {cel.StringType, func(c *fold.Call) ref.Val { return types.String(c.Tool) }},
	"args":   {cel.DynType, func(c *fold.Call) ref.Val { return argsValue(c.Args) }},
	"result": {cel.DynType, onceFinished(func(c *fold.Call) ref.Val { return resultValue(c.Result.Text()) })},
	"ok":     {cel.BoolType, onceFinished(func(c *fold.Call) ref.Val { return types.Bool(c.Outcome == eventlog.OutcomeOK) })},
	"turn":   {cel.IntType, func(c *fold.Call) ref.Val { return types.Int(c.Turn) }},
}}

var usageType = &objectType[Scope]{cel.ObjectType("agentlog.Usage", traits.IndexerType), map[string]field[Scope]{
	"tokens":             tokens(eventlog.Usage.Total),
	"input_tokens":       tokens(func(u eventlog.Usage) int64 { return u.Input }),
	"output_tokens":      tokens(func(u eventlog.Usage) int64 { return u.Output }),
	"cache_read_tokens":  tokens(func(u eventlog.Usage) int64 { return u.CacheRead }),
	"cache_write_tokens": tokens(func(u eventlog.Usage) int64 { return u.CacheWrite }),
	"model_calls":        {cel.IntType, func(s *Scope) ref.Val { return types.Int(s.Charged().ModelCalls) }},
	"tool_calls":         {cel.IntType, (*Scope).toolCalls},
	"cost_usd": {cel.DoubleType, func(s *Scope) ref.Val {
		cost, err := s.Cost(s.Charged())
		if err != nil {
			return types.WrapErr(Unrecorded(err.Error()))
		}
		return types.Double(cost.USD())
	}},
}}

func tokens(part func(eventlog.Usage) int64) field[Scope] {
	return field[Scope]{cel.IntType, func(s *Scope) ref.Val {
		usage, err := Usage(s.Charged())
		if err != nil {
			return types.WrapErr(err)
		}
		return types.Int(part(usage))
	}}
}

func (t *objectType[T]) fieldType(name string) (*types.FieldType, bool) {
	f, ok := t.fields[name]
	get := func(target any) (any, error) {
		source, ok := target.(*T)
		if !ok {
			return nil, fmt.Errorf("no such key: %s", name)
		}
		value := f.get(source)
		if err, failed := value.(*types.Err); failed {
			return nil, err.Unwrap()
		}
		return value, nil
	}
	isSet := func(target any) bool {
		_, err := get(target)
		return err == nil || errors.Is(err, ErrUnfinished) // it will be set, so reading it is what fails
	}
	return &types.FieldType{Type: f.celType, GetFrom: get, IsSet: isSet}, ok
}

// provider tells CEL's type checker of the objects.
type provider struct{ types.Provider }

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if name == callType.TypeName() || name == usageType.TypeName() {
		return types.NewTypeTypeWithParam(cel.ObjectType(name)), true
	}
	return p.Provider.FindStructType(name)
}

func (p provider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	switch name {
	case callType.TypeName():
		return callType.fieldType(field)
	case usageType.TypeName():
		return usageType.fieldType(field)
	}
	return p.Provider.FindStructFieldType(name, field)
}

// object is a value of an objectType.
type object[T any] struct {
	of     *objectType[T]
	source *T
}

// Get serves field reads where the checker did not know the type.
func (o object[T]) Get(name ref.Val) ref.Val {
	if f, ok := o.of.fields[fmt.Sprint(name.Value())]; ok {
		return f.get(o.source)
	}
	return types.NewErr("no such key: %v", name)
}

func (o object[T]) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("cannot convert %s to %s", o.of.Type, to)
}

func (o object[T]) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return o.of.Type
	}
	return types.NewErr("cannot convert %s to %s", o.of.Type, to.TypeName())
}

func (o object[T]) Equal(other ref.Val) ref.Val {
	return types.Bool(reflect.DeepEqual(o.Value(), other.Value()))
}

func (o object[T]) Type() ref.Type { return o.of.Type }

func (o object[T]) Value() any { return o.source }

type callAdapter struct{}

func (callAdapter) NativeToValue(value any) ref.Val {
	if call, ok := value.(*fold.Call); ok {
		return object[fold.Call]{callType, call}
	}
	return native(value)
}
