package tuning

import "reflect"

// find returns a model as a T. If it is none, find tries the model that it embeds, and so on. A struct that embeds the
// interface runtime.Model, to add logging for example, hides its adapter's other methods. The adapter would still send
// its settings, and no session would record them.
func find[T any](m model) (found T, ok bool) {
	const maxDepth = 16
	for depth := 0; m != nil && depth < maxDepth; depth, m = depth+1, embeddedIn(m) {
		if found, ok = m.(T); ok {
			break
		}
	}
	return found, ok
}

// embeddedIn returns the model that a struct embeds, or nil. One of another name is not the model that is asked.
func embeddedIn(m model) model {
	v := reflect.Indirect(reflect.ValueOf(m))
	if v.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range v.Fields() {
		if !field.Anonymous || !value.CanInterface() || value.IsZero() {
			continue
		}
		if inner, ok := reflect.TypeAssert[model](value); ok && inner.Name() == m.Name() {
			return inner
		}
	}
	return nil
}
