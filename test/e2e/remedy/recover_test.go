//go:build e2e

package remedy

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

func TestRecoveries(t *testing.T) { ofRecoveries.run(t) }

// recoverFailing runs recover through a proxy that fails one kind of write, though not its dry run.
func (u user) recoverFailing(method, pathSuffix string) string {
	u.t.Helper()
	target, err := url.Parse(u.Admin.Identity.Config.Host)
	scenario.Must(u.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(u.Admin.Identity.Config)
	scenario.Must(u.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method && strings.HasSuffix(r.URL.Path, pathSuffix) && !r.URL.Query().Has("dryRun") {
			http.Error(w, "the store is down", http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer server.Close()
	return u.refused(u.Admin, "recover "+u.Name+" --server "+server.URL)
}

var ofRecoveries = cases{
	"Recover": func(u user) {
		class, claim := u.Class(), u.Claim("web")
		class.Spec.Parameters = nil
		u.Follow(u.refused(u.Admin, "recover "+u.Name), "nothing to recover it from: apply its manifest again", func() { u.misconfigured(class, ipam.ReasonInvalidParameters) })
		answer, _ := u.try(u.Admin, u.commandIn(u.refused(u.Admin, "recover "+u.Name), "is not being deleted. If it has a problem, run:"))
		u.Follow(answer, "list the class's ranges", func() { u.setParameters(class, map[string]any{"addresses": []string{u.Range(1, 9)}}) })
		svc := u.Attach(u.Service("lb", "web"), u.Bind(claim, u.IP(1)))
		deleteClass := func() {
			u.Admin.Delete(class)
			u.AwaitReason(class, ipam.TypeConfigured, ipam.ReasonClassDeleting)
		}
		back := func(name string) {
			u.awaitConfigured(class)
			u.Bind(u.Claim(name))
			u.AwaitAttached(svc, claim)
		}

		deleteClass()
		message := u.recoverFailing(http.MethodPost, "/ipaddressclasses")
		u.Follow(message, "If the class is gone, create it from the manifest above; if not, run this again", func() {
			manifest, _, _ := strings.Cut(message, "error: ")
			u.Admin.Apply(manifest)
		})
		back("second")

		deleteClass()
		u.paste(u.Admin, u.recoverFailing(http.MethodPatch, "/status"), "is back, but paused: …. Run:")
		back("third")

		deleteClass()
		u.Follow(u.recoverFailing(http.MethodPatch, "/ipaddressclasses/"+u.Name), "if not, run this again", func() {
			u.Admin.Get(class)
			u.plugin(u.Admin, "recover "+u.Name)
		})
		back("fourth")
	},
}
