package usage

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/inventory"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
	"ipam.cozystack.io/configuration-ipam/internal/rules"
)

const (
	// lineBits makes a line 64 addresses, in groups of groupSize.
	lineBits  = 6
	groupSize = 8
)

// Map draws one character for each address of a class. It folds long free stretches,
// so that its size follows the ledger and not the range.
func Map(st *state.State, class string) string {
	var supply rules.Supply
	if contract := state.Index(st.Contracts)[class]; contract != nil {
		supply = rules.SupplyOf(&contract.Spec, st.InCluster())
	}
	marks := marksOf(st, class, supply)
	var lines []netip.Prefix
	for a := range marks {
		lines = append(lines, lineOf(a))
	}
	for _, r := range supply.Span.Ranges() {
		lines = append(lines, lineOf(r.From()), lineOf(r.To()))
	}
	slices.SortFunc(lines, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	lines = slices.Compact(lines)

	width := 0
	for _, line := range lines {
		width = max(width, len(line.Addr().String()))
	}
	var out strings.Builder
	draw := func(line netip.Prefix) {
		fmt.Fprintf(&out, "%-*s  %s\n", width, line.Addr(), cells(line, supply, marks))
	}
	for i, line := range lines {
		draw(line)
		// What lies between two drawn lines is all free, or all outside.
		next := netipx.PrefixLastIP(line).Next()
		if i+1 == len(lines) || next == lines[i+1].Addr() || !supply.Span.Contains(next) {
			continue
		}
		gap := supply.Within(iprange.Of(netipx.IPRangeFrom(next, lines[i+1].Addr().Prev()).String())).Count()
		switch {
		case gap == iprange.MaxCount:
			fmt.Fprintf(&out, "%-*s  (more than 9e15 free)\n", width, "")
		case gap > 2<<lineBits:
			fmt.Fprintf(&out, "%-*s  (%d free)\n", width, "", gap)
		default:
			for ; next != lines[i+1].Addr(); next = netipx.PrefixLastIP(lineOf(next)).Next() {
				draw(lineOf(next))
			}
		}
	}
	return out.String()
}

// marksOf returns the mark of each address that has an entry or is not free.
func marksOf(st *state.State, class string, supply rules.Supply) map[netip.Addr]Mark {
	ledger, marks := st.View(), map[netip.Addr]Mark{}
	for _, a := range ledger.TakenIn(supply.Span) {
		if supply.Contains(a) {
			marks[a] = Unavailable
		}
	}
	for _, r := range (inventory.Filter{Class: class}).Apply(inventory.Rows(st)) {
		if a, ok := iprange.ParseAddr(r.Address); ok {
			if marks[a] = markOf(r); marks[a] == Free && !rules.Spare(ledger, ledger.Entry(r.Entry), supply) {
				marks[a] = Unavailable
			}
		}
	}
	return marks
}

func lineOf(a netip.Addr) netip.Prefix {
	return netip.PrefixFrom(a, a.BitLen()-lineBits).Masked()
}

func cells(line netip.Prefix, supply rules.Supply, marks map[netip.Addr]Mark) string {
	var out []byte
	for i, a := 0, line.Addr(); line.Contains(a); i, a = i+1, a.Next() {
		if i > 0 && i%groupSize == 0 {
			out = append(out, ' ')
		}
		mark, known := marks[a]
		switch {
		case known:
		case supply.Contains(a):
			mark = Free
		default:
			mark = Outside
		}
		out = append(out, byte(mark))
	}
	return strings.TrimRight(string(out), " ")
}
