package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/doctor"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/output"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/why"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
)

func (a *App) why() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why CLAIM|SERVICE|ADDRESS",
		Short: "Say what is wrong with a claim, a Service or an address, and what to do",
		Long: `Say what is wrong with a claim, a Service, a Gateway, an address or a class, and what to do.
Exits with 3 if someone has to act, and with 4 if it only takes time.`,
		Example: `  kubectl ipam why web
  kubectl ipam why service/web-lb
  kubectl ipam why gateway/web
  kubectl ipam why 203.0.113.7
  kubectl ipam why class/public`,
		Args: arity(1, 1), ValidArgsFunction: a.completeArgs(subjectNames),
	}
	printer := a.addPrinter(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, err := subject(args[0])
		if err != nil {
			return err
		}
		c, namespace, err := a.connect()
		if err != nil {
			return err
		}
		st, err := cluster.Read(cmd.Context(), c, partsFor(kind, namespace)...)
		if err != nil {
			return err
		}
		answer, err := explain(why.New(st), kind, namespace, name)
		if err != nil {
			return err
		}
		if err := printAnswer(*printer, answer); err != nil || answer.Level == why.OK {
			return err
		}
		return map[why.Level]verdictError{why.Problem: ExitProblem, why.Waiting: ExitPending}[answer.Level]
	}
	return cmd
}

// partsFor reads what the caller may, and insists only on what the answer would
// be wrong without.
func partsFor(kind, namespace string) []cluster.Part {
	optional := func(parts ...cluster.Part) []cluster.Part {
		for i := range parts {
			parts[i] = cluster.Optional(parts[i])
		}
		return parts
	}
	parts := optional(cluster.Entries(), cluster.Classes(), cluster.Services(namespace), cluster.Warnings(namespace))
	switch {
	case slices.Contains(classKinds, kind):
		return []cluster.Part{cluster.Classes()}
	case slices.Contains(gatewayKinds, kind):
		parts = append(parts, cluster.Claims(namespace), cluster.Services(namespace), cluster.Gateways(namespace))
		// An admin also sees a Service in the controller's namespace.
		return append(parts, optional(cluster.Claims(""), cluster.Services(""), cluster.Warnings(""))...)
	case slices.Contains(addressKinds, kind):
		// An address may be anyone's. For an admin the wider reads win.
		return append(parts, optional(cluster.Contracts(), cluster.Claims(namespace), cluster.Claims(""), cluster.Services(""), cluster.Warnings(""))...)
	}
	return append(parts, cluster.Claims(namespace), cluster.Optional(cluster.Gateways(namespace)))
}

// subject reads the argument of why. The kind of a bare name is "".
func subject(arg string) (kind, name string, err error) {
	kind, name = cutKind(strings.TrimSpace(arg))
	_, isAddress := iprange.ParseAddr(name)
	_, isEntry := binding.AddressOfName(name)
	switch {
	case kind == "" && (isAddress || isEntry):
		return addressKinds[0], name, nil
	case kind != "" && !slices.Contains(slices.Concat(claimKinds, serviceKinds, gatewayKinds, addressKinds, classKinds), kind), name == "":
		return "", "", usagef("cannot tell what %q is: write a name, one address, or claim/, service/, gateway/, address/ or class/ and a name; give the namespace with -n", arg)
	}
	return kind, name, nil
}

func explain(x why.Explainer, kind, namespace, name string) (why.Answer, error) {
	switch {
	case slices.Contains(claimKinds, kind):
		return x.Claim(namespace, name)
	case slices.Contains(serviceKinds, kind):
		return x.Service(namespace, name)
	case slices.Contains(gatewayKinds, kind):
		return x.Gateway(namespace, name)
	case slices.Contains(addressKinds, kind):
		return x.Address(name)
	case slices.Contains(classKinds, kind):
		return x.Class(name)
	}
	// Of a claim and a Service with one name, the one in trouble is meant.
	claim, claimErr := x.Claim(namespace, name)
	service, serviceErr := x.Service(namespace, name)
	switch {
	case serviceErr == nil && (claimErr != nil || (claim.Level == why.OK && service.Level != why.OK)):
		return service, nil //nolint:nilerr // claimErr only says that no claim has the name.
	case claimErr == nil:
		return claim, nil
	}
	if answer, err := x.Address(name); !errors.Is(err, why.ErrNotFound) {
		return answer, err
	}
	return why.Answer{}, fmt.Errorf("claim or Service %q %w in namespace %s", name, why.ErrNotFound, namespace)
}

func printAnswer(p output.Printer, answer why.Answer) error {
	if p.Format.Structured() {
		return output.Encode(p.Out, p.Format, answer)
	}
	if p.Format == output.CSV {
		return output.Rows(p, []output.Column[why.Answer]{
			{Name: "LEVEL", Value: func(a why.Answer) string { return string(a.Level) }},
			{Name: "REASON", Value: func(a why.Answer) string { return a.Reason }},
			{Name: "SUMMARY", Value: func(a why.Answer) string { return a.Summary }},
			{Name: "NEXT", Value: func(a why.Answer) string { return a.Next }},
		}, []why.Answer{answer})
	}
	text := strings.TrimSpace(output.Line(answer.Summary) + "\n" + answer.Next)
	if _, err := fmt.Fprintf(p.Out, "%s\n\n", text); err != nil {
		return err
	}
	p.NoHeaders = true
	return output.Rows(p, []output.Column[why.Link]{
		{Value: func(l why.Link) string { return "  " + l.Kind }},
		{Value: func(l why.Link) string { return l.Name }},
		{Value: func(l why.Link) string { return l.State }},
	}, answer.Chain)
}

func (a *App) doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation",
		Long:  "Check the installation. It changes nothing, skips what you may not read, and exits with 3 if a check fails.",
		Args:  arity(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	printer := a.addPrinter(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, namespace, err := a.connect()
		if err != nil {
			return err
		}
		server, err := a.config.ToDiscoveryClient()
		if err != nil {
			return err
		}
		findings, err := doctor.Doctor{Client: c, Server: server, Namespace: namespace, Now: time.Now()}.Run(cmd.Context())
		if err != nil {
			return err
		}
		if err := output.Rows(*printer, doctor.Columns(), findings); err != nil || doctor.Healthy(findings) {
			return err
		}
		return verdictError(ExitProblem)
	}
	return cmd
}
