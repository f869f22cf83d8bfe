package backend

import (
	"encoding/json"
	"reflect"
	"slices"
)

// Selector picks the live object.
func (o Object) Selector() Selector {
	return Selector{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

// Matches reports whether the live object has the labels and every value of the
// spec that o sets. It may have more, such as the API server's defaults.
func (o Object) Matches(live Observed) bool {
	return contains(fieldsOf(live.Labels), fieldsOf(o.Metadata.Labels)) && contains(fieldsOf(live.Spec), fieldsOf(o.Spec))
}

// Sets reports whether o has a value for a top-level field of its spec.
func (o Object) Sets(field string) bool { return !empty(fieldsOf(o.Spec)[field]) }

// Added returns the Guarded fields that the live object has and o does not set.
func (o Object) Added(live Observed) []string {
	have := fieldsOf(live.Spec)
	return slices.DeleteFunc(slices.Clone(o.Guarded), func(field string) bool { return empty(have[field]) || o.Sets(field) })
}

// fieldsOf is nil for anything that is no JSON object.
func fieldsOf(v any) (fields map[string]any) {
	if raw, err := json.Marshal(v); err == nil {
		_ = json.Unmarshal(raw, &fields)
	}
	return fields
}

func contains(have, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := have.(map[string]any)
		for key, value := range want {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := have.([]any)
		return slices.EqualFunc(items, want, contains)
	default:
		return have == want || empty(have) && empty(want)
	}
}

// empty values and absent ones mean the same to a load balancer.
func empty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	default:
		return v == nil || reflect.ValueOf(v).IsZero()
	}
}
