// Package commit builds one append to a session, and stores it.
//
// Start at [Pending]. Each event that is added to it is masked, encoded and chained ([Seal]), and then applied to the
// state as it will be read back. [Pending.Decide] adds all that follows from the inputs, and [Store] makes the records
// durable exactly once. The caller starts effects only after that.
package commit
