//go:build e2e

package remedy

import (
	"testing"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

func TestHandovers(t *testing.T) { ofHandovers.run(t) }

var ofHandovers = cases{
	"Transfer": func(u user) {
		claim, to := u.claim("web"), u.Claim("web")
		claim.Spec.DeletionProtection, to.Namespace = true, u.Namespace+"-new"
		u.Bind(claim)
		command := "transfer --yes " + u.Namespace + "/web " + to.Namespace + "/web"
		u.Follow(u.refused(u.Admin, command), "set its spec.deletionProtection to false first", func() { u.Edit(claim, func() { claim.Spec.DeletionProtection = false }) })
		u.Follow(u.refused(u.Admin, command), "create it first", func() { u.Admin.Create(scenario.Namespace(to.Namespace)) })
		other := u.claim("web")
		other.Namespace = to.Namespace
		u.Admin.Create(other)
		u.AwaitBound(other)
		u.Follow(u.refused(u.Admin, command), "delete that claim first", func() { u.Admin.Kubectl("delete", "ipclaim", "web", "-n", to.Namespace) })
		u.plugin(u.Admin, command)
		u.AwaitBound(to, claim.Status.Address)
	},
	"Reclass": func(u user) {
		class, claim, next := u.class(nil, u.Range(1, 9)), u.Claim("web"), u.Class()
		u.Bind(claim, u.IP(1))
		next.Name, next.Spec.Parameters = u.Name+"-next", scenario.Parameters(map[string]any{"addresses": []string{}})
		command := "reclass " + u.IP(1) + " --to " + next.Name
		u.Follow(u.refused(u.Admin, command), "create it first", func() { u.Configure(next) })
		u.Follow(u.refused(u.Admin, command), "list it in spec.parameters.exclude", func() {
			u.setParameters(class, map[string]any{"addresses": []string{u.Range(1, 9)}, "exclude": []string{u.IP(1)}})
			u.AwaitReason(scenario.EntryOf(claim), ipam.TypeInRange, ipam.ReasonOutOfRange)
		})
		u.plugin(u.Admin, command)
	},
}
