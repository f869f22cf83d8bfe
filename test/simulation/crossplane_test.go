package simulation

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	input "ipam.cozystack.io/configuration-ipam/apis/input/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/claim"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/class"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/compose"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/entry"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/view"
)

const (
	poolKind = "IPAddressPool"
	eipKind  = "EIP"
)

var xrKinds = []string{ipam.ClassKind, ipam.AddressKind, ipam.ClaimKind}

// crossplane runs the deciders on a lagging cache, and writes with no regard to
// versions, as the real one's forced applies do.
type crossplane struct {
	api     *api
	cache   store
	watcher *watcher
	queue   []id
	// reads lists the XRs that have looked at an object, or at a whole kind.
	reads    map[id][]id
	composed map[string]map[string]id // By the XR's UID, then by key.
}

func newCrossplane(a *api) *crossplane {
	x := &crossplane{api: a, cache: store{}, reads: map[id][]id{}, composed: map[string]map[string]id{}}
	x.watcher = a.watch(func(e event) {
		x.cache.take(e)
		at := idOf(e.object)
		if slices.Contains(xrKinds, at.kind) {
			x.enqueue(at)
		}
		x.enqueue(slices.Concat(x.reads[at], x.reads[id{kind: at.kind}])...)
	}, append(slices.Clone(xrKinds), inner.ContractKind, inner.PinKind, "Service", poolKind, "L2Advertisement", eipKind)...)
	return x
}

func (x *crossplane) enqueue(xrs ...id) {
	for _, xr := range xrs {
		if !slices.Contains(x.queue, xr) {
			x.queue = append(x.queue, xr)
		}
	}
}

// expire ends every TTL.
func (x *crossplane) expire() {
	for _, kind := range xrKinds {
		for _, xr := range x.cache.list(kind) {
			x.enqueue(idOf(xr))
		}
	}
}

func (x *crossplane) steps() []step {
	out := x.watcher.steps(x.api, "Crossplane")
	for _, kind := range xrKinds {
		if i := slices.IndexFunc(x.queue, func(xr id) bool { return xr.kind == kind }); i >= 0 {
			out = append(out, step{actor: "Crossplane " + kind + " worker", run: func() {
				xr := x.queue[i]
				x.queue = slices.Delete(x.queue, i, i+1)
				x.reconcile(xr)
			}})
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(x.composed)) {
		if owner := x.api.get(x.composed[uid][""]); owner == nil || string(owner.GetUID()) != uid {
			return append(out, step{actor: "garbage collector", run: func() {
				x.keepOnly(uid, nil)
				delete(x.composed, uid)
			}})
		}
	}
	return out
}

func (x *crossplane) reconcile(at id) {
	cached, live := x.cache.get(at), x.api.get(at)
	if cached == nil || live == nil || live.GetUID() != cached.GetUID() || cached.GetDeletionTimestamp() != nil {
		return
	}
	w := &world{crossplane: x, xr: at, uid: string(cached.GetUID())}
	switch xr := cached.(type) {
	case *ipam.IPAddressClass:
		apply(w, xr, class.DecideAt(xr, &input.Provisioner{}, w, x.api.now))
	case *ipam.IPAddress:
		apply(w, xr, entry.Decide(xr, w, x.api.now))
	case *ipam.IPAddressClaim:
		apply(w, xr, claim.Decide(xr, w, x.api.now))
	}
}

func apply[Status any](w *world, xr object, out compose.Outcome[Status]) {
	if w.composed[w.uid] == nil {
		w.composed[w.uid] = map[string]id{"": w.xr}
	}
	var keys []string
	for _, o := range out.Objects {
		keys = append(keys, o.Key)
		w.applyObject(o)
	}
	if !out.KeepRest {
		w.keepOnly(w.uid, keys)
	}

	edit(w.api, xr, func(o object) {
		before := clone(o)
		field(o, "Status").Set(reflect.ValueOf(convert[Status](out.Status)).Elem())
		field(o, "Status", "Observed").Set(field(before, "Status", "Observed"))
		conditions := slices.Clone(as[[]metav1.Condition](field(before, "Status", "Conditions").Interface()))
		for _, c := range out.Conditions {
			status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[c.True]
			meta.SetStatusCondition(&conditions, metav1.Condition{
				Type: c.Type, Status: status, Reason: string(c.Reason), Message: c.Message, LastTransitionTime: metav1.NewTime(w.api.now),
			})
		}
		field(o, "Status", "Conditions").Set(reflect.ValueOf(conditions))
		if equality.Semantic.DeepEqual(before, o) {
			field(o, "Status").Set(field(before, "Status"))
		}
	})
}

func (w *world) applyObject(desired backend.Object) {
	var o object
	switch desired.Kind {
	case inner.ContractKind:
		o = convert[inner.ClassContract](desired)
	case inner.PinKind:
		o = convert[inner.ServicePin](desired)
	case "Service":
		o = convert[corev1.Service](desired)
	default:
		o = convert[foreign](desired)
	}
	at := idOf(o)
	o.SetOwnerReferences([]metav1.OwnerReference{{Name: w.uid}})
	w.composed[w.uid][desired.Key] = at
	w.read(at)
	if w.api.create(o) == nil {
		return
	}
	edit(w.api, o, func(have object) {
		// The real API server refuses a second controller.
		if reflect.DeepEqual(have.GetOwnerReferences(), o.GetOwnerReferences()) {
			field(have, "Spec").Set(field(o, "Spec"))
			have.SetLabels(o.GetLabels())
			maps.Copy(have.GetAnnotations(), o.GetAnnotations())
		}
	})
}

func (x *crossplane) keepOnly(uid string, keys []string) {
	for _, key := range slices.Sorted(maps.Keys(x.composed[uid])) {
		if key == "" || slices.Contains(keys, key) {
			continue
		}
		if o := x.api.get(x.composed[uid][key]); o != nil && o.GetOwnerReferences()[0].Name == uid {
			x.api.remove(o)
		}
		delete(x.composed[uid], key)
	}
}

func convert[T any](from any) *T {
	out := new(T)
	raw, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(raw, out)
	}
	if err != nil {
		panic(err)
	}
	return out
}

// A world is the cache, as one XR sees it.
type world struct {
	*crossplane

	xr  id
	uid string
}

func (w *world) read(at id) {
	if !slices.Contains(w.reads[at], w.xr) {
		w.reads[at] = append(w.reads[at], w.xr)
	}
}

func lookUp[T object](w *world, namespace, name string) T {
	w.read(id{reflect.TypeFor[T]().Elem().Name(), view.Key(namespace, name)})
	return get[T](w.cache, view.Key(namespace, name))
}

func lookUpAll[T object](w *world) []T {
	w.read(id{kind: reflect.TypeFor[T]().Elem().Name()})
	return list[T](w.cache)
}

func (w *world) Classes() []*ipam.IPAddressClass        { return lookUpAll[*ipam.IPAddressClass](w) }
func (w *world) Contracts() []*inner.ClassContract      { return lookUpAll[*inner.ClassContract](w) }
func (*world) DefaultContracts() []*inner.ClassContract { return nil }
func (*world) NamespaceLabels(string) map[string]string { return nil }
func (w *world) Entry(name string) *ipam.IPAddress      { return lookUp[*ipam.IPAddress](w, "", name) }
func (w *world) Pin(ns, name string) *inner.ServicePin  { return lookUp[*inner.ServicePin](w, ns, name) }
func (w *world) Contract(name string) *inner.ClassContract {
	return lookUp[*inner.ClassContract](w, "", name)
}

func (w *world) Claim(namespace, name string) *ipam.IPAddressClaim {
	return lookUp[*ipam.IPAddressClaim](w, namespace, name)
}

func (w *world) Service(namespace, name string) *binding.Service {
	if s := lookUp[*corev1.Service](w, namespace, name); s != nil {
		return binding.ReadService(s)
	}
	return nil
}

func (w *world) Objects(s backend.Selector) []backend.Observed {
	w.read(id{kind: s.Kind})
	var out []backend.Observed
	for _, o := range w.cache.list(s.Kind) {
		if s.Name == "" || s.Name == o.GetName() {
			out = append(out, *convert[backend.Observed](o))
		}
	}
	return out
}

// Composed falls back to a live read, as Crossplane does.
func (w *world) Composed(key string) *backend.Observed {
	at := w.composed[w.uid][key]
	o := w.cache.get(at)
	if o == nil {
		o = w.api.get(at)
	}
	if o == nil || len(o.GetOwnerReferences()) == 0 || o.GetOwnerReferences()[0].Name != w.uid {
		return nil
	}
	return convert[backend.Observed](o)
}
