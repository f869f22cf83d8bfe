package scenario

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
)

// Follow ends the test unless a message has exactly these words, and then does what they say.
// A remedy that is reworded thus has to be read beside its test again.
func (s *Scenario) Follow(message, words string, do func()) {
	s.t.Helper()
	if !strings.Contains(message, words) {
		s.t.Fatalf("%q does not say %q", message, words)
	}
	do()
}

// Backdate makes a claim's condition look as old as if the test had waited.
func (s *Scenario) Backdate(claim *ipam.IPAddressClaim, conditionType string, age time.Duration) {
	s.t.Helper()
	s.Eventually(func() error {
		before := claim.DeepCopy()
		meta.FindStatusCondition(claim.Status.Conditions, conditionType).LastTransitionTime = metav1.NewTime(time.Now().Add(-age))
		return s.Admin.Client.Status().Patch(s.t.Context(), claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}, claim)
}
