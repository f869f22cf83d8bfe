package runner

import (
	"testing"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/protobuf/types/known/structpb"

	ct "ipam.cozystack.io/configuration-ipam/functions/ipam/compose/composetest"
)

func TestANewRequirementIsLookedAtAgain(t *testing.T) {
	openBreaker := func(req *fnv1.RunFunctionRequest) {
		outdatePhase(req)
		c := condition(req, "Responsive")
		c["status"], c["lastTransitionTime"] = structpb.NewStringValue("False"), structpb.NewStringValue(ct.Now.Format(time.RFC3339))
	}
	for name, tc := range map[string]struct {
		reason string
		isNew  bool
		change func(*fnv1.RunFunctionRequest)
		want   time.Duration
	}{
		"New":         {"It may change before Crossplane watches it.", true, func(*fnv1.RunFunctionRequest) {}, time.Second},
		"Known":       {"It is watched already.", false, func(*fnv1.RunFunctionRequest) {}, time.Hour},
		"WithAChange": {"The write of the status brings that pass.", true, outdatePhase, 30 * time.Second},
		"BreakerOpen": {"Not while events are dropped.", true, openBreaker, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			req := atRest(t)["Claim"]
			tc.change(req)
			req.Context = nil
			if answers := req.GetRequiredResources(); tc.isNew {
				// Crossplane answers the requirements and hands the context back.
				req.RequiredResources = nil
				req.Context, req.RequiredResources = call(t, req).GetContext(), answers
			}
			ct.Equal(t, tc.reason, tc.want, call(t, req).GetMeta().GetTtl().AsDuration())
		})
	}
}
