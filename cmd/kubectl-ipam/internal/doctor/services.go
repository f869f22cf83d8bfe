package doctor

import (
	"cmp"
	"context"
	"fmt"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/view"
)

func (d Doctor) services(ctx context.Context) ([]Finding, error) {
	st, err := cluster.Read(ctx, d.Client, cluster.Services(""), cluster.Claims(""))
	if err != nil {
		return nil, err
	}
	return judgeServices(st), nil
}

// judgeServices only warns: one tenant's typo is no fault of the installation.
func judgeServices(st *state.State) []Finding {
	claims := state.Index(st.Claims)
	claim := func(namespace, name string) *ipam.IPAddressClaim { return claims[view.Key(namespace, name)] }
	var wrong []string
	var first *binding.Service
	for i := range st.Services {
		s := binding.ReadService(&st.Services[i])
		if strays := s.Strays(claim); len(strays) > 0 {
			wrong = append(wrong, fmt.Sprintf("%s %v", view.KeyOf(s), strays))
			first = cmp.Or(first, s)
		}
	}
	if len(wrong) > 0 {
		return found(Warn, "These name a claim and serve another address: %s. Ask why of each, starting with: kubectl ipam why service/%s -n %s", brief(wrong), first.Name, first.Namespace)
	}
	return found(Pass, "No Service names a claim and serves another address.")
}
