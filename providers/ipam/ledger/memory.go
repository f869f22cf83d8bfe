package ledger

import (
	"maps"
	"slices"
	"sync"
	"time"

	"ipam.cozystack.io/configuration-ipam/providers/ipam/allocate"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/view"
)

// A memo is a map that is safe for concurrent use.
type memo[V any] struct {
	mu     sync.Mutex
	values map[string]V
}

func (m *memo[V]) get(key string) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *memo[V]) set(key string, v V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string]V{}
	}
	m.values[key] = v
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}

func (m *memo[V]) all() []V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.values))
}

// The desk is where a class leaves its offers for the claims to take up.
type desk struct {
	offers   memo[allocate.Offer]
	setbacks memo[setback]
}

// A setback spaces out the attempts of a claim that keeps failing. The queue's
// own backoff does not, since each attempt's writes wake the next.
type setback struct {
	count int
	until time.Time
}

func (s setback) again(now time.Time) setback {
	const first, doublings = 250 * time.Millisecond, 7
	return setback{count: s.count + 1, until: now.Add(first<<min(s.count, doublings) - first)}
}

func (d *desk) offerFor(c *view.Claim) allocate.Offer {
	o := d.offers.get(view.KeyOf(c))
	if o.Claim == nil || o.Claim.UID != c.UID || o.Claim.Status.ClassName != c.Status.ClassName {
		return allocate.Offer{}
	}
	return o
}

func (d *desk) open() []allocate.Offer {
	return slices.DeleteFunc(d.offers.all(), func(o allocate.Offer) bool { return len(o.Picks) == 0 })
}

// patience times the things that one piece of work acts on only if they last.
type patience struct {
	r      *Reconciler
	work   view.Work
	before map[string]time.Time
	still  map[string]time.Time
}

func (r *Reconciler) patienceFor(w view.Work) *patience {
	return &patience{r: r, work: w, before: r.since.get(w.String()), still: map[string]time.Time{}}
}

// lasted reports whether every pass for the last d has asked about the same thing.
func (p *patience) lasted(what string, d time.Duration) bool {
	now := p.r.Now()
	since, ok := p.before[what]
	if !ok {
		since = now
	}
	p.still[what] = since
	left := since.Add(d).Sub(now)
	if left > 0 {
		p.r.Wake(p.work, left)
	}
	return left <= 0
}

// end forgets whatever this pass did not ask about.
func (p *patience) end() {
	key := p.work.String()
	if len(p.still) == 0 {
		p.r.since.forget(key)
	} else {
		p.r.since.set(key, p.still)
	}
}
