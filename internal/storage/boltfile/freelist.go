package boltfile

import "math"

// noFreelist is the freelist's page id in a file that keeps no freelist. Every log keeps one.
const noFreelist = math.MaxUint64

// freelist returns the ids of the free pages, in order, and the page that lists them.
func (f pageFile) freelist(id uint64) (free []uint64, p page, err error) {
	if id == noFreelist {
		return nil, nil, ErrForeign
	}
	bad := damagef("the list of free pages, in page %d, is malformed", id)
	if p, err = f.start(id); unlessDamage(err) != nil {
		return nil, nil, err
	} else if err != nil || p.flags() != freelistFlag {
		return nil, nil, bad
	}
	count, from := uint64(p.count()), uint64(headerSize)
	if count == math.MaxUint16 { // the real count is then the first entry
		count, from = min(order.Uint64(p[from:]), f.pages), from+8
	}
	// bbolt makes room for the list before it takes that room off the list, so a few pages may be spare.
	size, room := from+8*count, (p.overflow()+1)*pageSize
	if size > room || room > size+size/128+2*pageSize {
		return nil, nil, bad
	}
	if p, err = f.finish(p, room); err != nil {
		return nil, nil, err
	}
	free = make([]uint64, count)
	for i := range free {
		free[i] = order.Uint64(p[from+8*uint64(i):])
		if free[i] < firstPage || free[i] >= f.pages || i > 0 && free[i] <= free[i-1] {
			return nil, nil, bad
		}
	}
	return free, p, nil
}

// checkFreelist checks the freelist against the pages in use. The trees must have been walked first.
func (w *walk) checkFreelist(id uint64) error {
	free, p, err := w.freelist(id)
	if err == nil {
		err = w.claim(id, p.overflow())
	}
	if err != nil {
		return err
	}
	previous := uint64(firstPage - 1) // nothing that starts up to here runs on into a free page
	for _, id := range free {
		if w.used[id] || w.skipLeaves && w.runsInto(previous, id) {
			return usedAndFree(id)
		}
		previous = id
	}
	return nil
}

// runsInto reports whether an unread leaf that starts beyond the page after overflows into the page id.
func (w *walk) runsInto(after, id uint64) bool {
	for start := id - 1; start > after; start-- {
		if w.used[start] {
			p, err := w.start(start)
			return err == nil && start+p.overflow() >= id
		}
	}
	return false
}

func usedAndFree(id uint64) error {
	return damagef("page %d is in use, and on the list of free pages", id)
}
