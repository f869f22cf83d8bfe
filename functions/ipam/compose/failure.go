package compose

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TypeSynced is Crossplane's condition on whether its last pass went through.
// A function learns of a failed write only there, in the next pass.
const TypeSynced = "Synced"

// How Crossplane starts its account of a request that the API server refused.
var refusedRequest = []string{
	"cannot apply composed resource",
	"cannot garbage collect composed resources",
	"fetching resources for",
}

// invalidResources starts its account of a 422, whose text it puts in an event only.
const invalidResources = "Unsynced resources: "

// WriteFailure returns why the API server refused a request of the XR's last
// pass, or "" if it refused none. A function that was down is no such failure.
func WriteFailure(conditions []metav1.Condition) string {
	synced := meta.FindStatusCondition(conditions, TypeSynced)
	if synced == nil || synced.Status != metav1.ConditionFalse {
		return ""
	}
	if keys, invalid := strings.CutPrefix(synced.Message, invalidResources); invalid {
		return fmt.Sprintf("the API server rejected composed resource %q as invalid, and an event gives its words", keys)
	}
	for _, start := range refusedRequest {
		if _, rest, found := strings.Cut(synced.Message, start); found {
			return fmt.Sprintf("%.1000s", start+rest)
		}
	}
	return ""
}
