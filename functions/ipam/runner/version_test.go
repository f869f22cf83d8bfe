package runner

import (
	"testing"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/protobuf/types/known/structpb"

	ct "ipam.cozystack.io/configuration-ipam/functions/ipam/compose/composetest"
)

type fields = map[string]*structpb.Value

// xr returns a part of the request's XR, to be changed in place.
func xr(req *fnv1.RunFunctionRequest, path ...string) fields {
	return at(req.GetObserved().GetComposite().GetResource(), path...).GetStructValue().GetFields()
}

func condition(req *fnv1.RunFunctionRequest, conditionType string) fields {
	for _, c := range xr(req, "status")["conditions"].GetListValue().GetValues() {
		if f := c.GetStructValue().GetFields(); f["type"].GetStringValue() == conditionType {
			return f
		}
	}
	return nil
}

func outdatePhase(req *fnv1.RunFunctionRequest) {
	xr(req, "status")["phase"] = structpb.NewStringValue("Pending")
}

func TestAChangeOfStatusIsConditional(t *testing.T) {
	for name, tc := range map[string]struct {
		reason, kind string
		change       func(*fnv1.RunFunctionRequest)
		conditional  bool
	}{
		"Claim":    {"A stale pass must not undo a later one.", "Claim", outdatePhase, true},
		"Entry":    {"An empty list of references stays too.", "Entry", outdatePhase, true},
		"NoChange": {"A conflict would only bring retries.", "Claim", func(*fnv1.RunFunctionRequest) {}, false},
		"DroppedField": {"Leaving a field out is a change.", "Claim", func(req *fnv1.RunFunctionRequest) {
			xr(req, "status")["admitted"] = structpb.NewBoolValue(true)
		}, true},
		"NestedField": {"So is another value deep in a list.", "Claim", func(req *fnv1.RunFunctionRequest) {
			xr(req, "status")["addresses"].GetListValue().GetValues()[0].GetStructValue().Fields["address"] = structpb.NewStringValue("203.0.113.8")
		}, true},
		"OldReason": {"This is the version between Crossplane's two writes.", "Claim", func(req *fnv1.RunFunctionRequest) {
			condition(req, "Attached")["reason"] = structpb.NewStringValue("Attaching")
		}, true},
		"OldTruth": {"A condition can turn under the same reason.", "Claim", func(req *fnv1.RunFunctionRequest) {
			condition(req, "Bound")["status"] = structpb.NewStringValue("False")
		}, true},
		"OldGeneration": {"Crossplane will change its own conditions.", "Entry", func(req *fnv1.RunFunctionRequest) {
			xr(req, "metadata")["generation"] = structpb.NewNumberValue(9)
		}, true},
		"Recovered": {"So it will after an error.", "Entry", func(req *fnv1.RunFunctionRequest) {
			condition(req, "Synced")["status"] = structpb.NewStringValue("False")
		}, true},
		"FirstPass": {"Crossplane writes the empty list first.", "Entry", func(req *fnv1.RunFunctionRequest) {
			outdatePhase(req)
			delete(xr(req, "spec", "crossplane"), "resourceRefs")
		}, false},
		"HeadStart": {"Crossplane first takes over the list that the entry came with.", "Entry", func(req *fnv1.RunFunctionRequest) {
			outdatePhase(req)
			delete(xr(req, "metadata"), "managedFields")
		}, false},
		"NewPin": {"Crossplane writes the pin's reference first.", "Claim", func(req *fnv1.RunFunctionRequest) {
			outdatePhase(req)
			req.Observed.Resources = nil
		}, false},
		"DroppedPin": {"Crossplane removes the pin's reference first.", "Claim", func(req *fnv1.RunFunctionRequest) {
			delete(xr(req, "status"), "observed")
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			req := atRest(t)[tc.kind]
			tc.change(req)
			want := map[bool]string{true: xr(req, "metadata")["resourceVersion"].GetStringValue()}[tc.conditional]
			got := at(call(t, req).GetDesired().GetComposite().GetResource(), "metadata", "resourceVersion").GetStringValue()
			ct.Equal(t, tc.reason, []any{tc.conditional, want}, []any{got != "", got})
		})
	}
}
