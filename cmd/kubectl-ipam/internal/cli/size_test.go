package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// savedService is one item of kubectl get services -o yaml.
const savedService = `- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Service","metadata":{"annotations":{},"name":"app-%[1]d","namespace":"tenant-%[2]d"},"spec":{"ports":[{"name":"https","port":443}],"selector":{"app":"app-%[1]d"},"type":"LoadBalancer"}}
      metallb.io/ip-allocated-from-pool: shared
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      app.kubernetes.io/name: app-%[1]d
    name: app-%[1]d
    namespace: tenant-%[2]d
    resourceVersion: "%[1]d"
    uid: 00000000-0000-0000-0000-%012[1]d
  spec:
    allocateLoadBalancerNodePorts: true
    clusterIP: 10.96.%[2]d.%[3]d
    clusterIPs:
    - 10.96.%[2]d.%[3]d
    externalTrafficPolicy: Cluster
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: https
      nodePort: 30000
      port: 443
      protocol: TCP
      targetPort: 443
    selector:
      app: app-%[1]d
    sessionAffinity: None
    type: LoadBalancer
  status:
    loadBalancer:
      ingress:
      - ip: 198.18.%[2]d.%[3]d
        ipMode: VIP
`

// BenchmarkImportFromAFile reads a List, plans its import and prints the plan.
func BenchmarkImportFromAFile(b *testing.B) {
	for _, services := range []int{2_000, 20_000} {
		b.Run(strconv.Itoa(services), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("apiVersion: v1\nkind: List\nitems:\n")
			for i := range services {
				fmt.Fprintf(&text, savedService, i, i/250, 1+i%250)
			}
			path := filepath.Join(b.TempDir(), "services.yaml")
			if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
				b.Fatal(err)
			}
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				var notes strings.Builder
				app := &App{}
				app.Out, app.ErrOut = io.Discard, &notes
				if app.Run(b.Context(), []string{"kubectl-ipam", "import", "-f", path, "--class", "public"}) != ExitOK || !strings.Contains(notes.String(), fmt.Sprint(services, " Services to import")) {
					b.Fatal(notes.String())
				}
			}
		})
	}
}
