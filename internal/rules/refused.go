package rules

import (
	"k8s.io/apimachinery/pkg/api/meta"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/crossplane"
)

// JudgedAsItIs reports whether the class's conditions are about its present spec.
func JudgedAsItIs(class *ipam.IPAddressClass) bool {
	synced := meta.FindStatusCondition(class.Status.Conditions, crossplane.TypeSynced)
	return synced != nil && synced.ObservedGeneration == class.Generation
}

// WriteFailed is the message for a class whose objects the API server has refused.
func WriteFailed(failure string) string {
	return "The class's objects cannot be written. Its last working configuration stays, and the write is tried again. Undo the edit, or remove the cause. The API server's answer: " + failure
}
