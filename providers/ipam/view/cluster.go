package view

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
	"ipam.cozystack.io/configuration-ipam/internal/rules"
)

// clusterUse is what one object says that the cluster uses, as addresses and CIDRs.
type clusterUse map[ipam.Harm][]string

// clusterUseOf returns a key for the object and what it uses, or "" for an object of no such kind.
func clusterUseOf(object metav1.Object) (string, clusterUse) {
	switch o := object.(type) {
	case *corev1.Node:
		use := clusterUse{ipam.HarmPodRange: o.Spec.PodCIDRs}
		for _, a := range o.Status.Addresses {
			if a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP {
				use[ipam.HarmNode] = append(use[ipam.HarmNode], a.Address)
			}
		}
		return "node/" + o.Name, use
	case *networkingv1.ServiceCIDR:
		return "range/" + o.Name, clusterUse{ipam.HarmServiceRange: o.Spec.CIDRs}
	case *corev1.Service:
		// Before Kubernetes 1.33 there is no ServiceCIDR, and this is the address that matters most.
		if o.Namespace == metav1.NamespaceDefault && o.Name == "kubernetes" {
			return "api", clusterUse{ipam.HarmServiceRange: o.Spec.ClusterIPs}
		}
	}
	return "", nil
}

// noteClusterUse wakes nothing unless an address has changed, so a node's heartbeat causes no work.
func (v *View) noteClusterUse(how source, object metav1.Object) {
	key, is := clusterUseOf(object)
	if key == "" || how == answered || how == notFound {
		return
	}
	was := v.clusterUses[key]
	if how == deleted {
		is = nil
	}
	if maps.EqualFunc(was, is, slices.Equal) {
		return
	}
	if v.clusterUses[key] = is; is == nil {
		delete(v.clusterUses, key)
	}
	v.inCluster, v.clusterChanges = nil, v.clusterChanges+1

	v.wakeClasses()
	changed := iprange.Of(slices.Concat(slices.AppendSeq(slices.Collect(maps.Values(was)), maps.Values(is))...)...)
	affected := slices.DeleteFunc(slices.Collect(maps.Keys(v.entriesOfAddress)), func(a netip.Addr) bool { return !changed.Contains(a) })
	slices.SortFunc(affected, netip.Addr.Compare)
	for _, a := range affected {
		v.wakeAll(EntryWork, v.entriesOfAddress[a]...)
	}
}

// InCluster returns the addresses that nodes, pods and cluster IPs use. Do not change it.
func (v *View) InCluster() rules.HarmSets {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.inCluster == nil {
		all := clusterUse{}
		for _, use := range v.clusterUses {
			for harm, items := range use {
				all[harm] = append(all[harm], items...)
			}
		}
		v.inCluster = rules.HarmSets{}
		for harm, items := range all {
			v.inCluster[harm] = iprange.Of(items...)
		}
	}
	return v.inCluster
}

// ClusterChanges counts the times that InCluster has changed.
func (v *View) ClusterChanges() uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.clusterChanges
}
