// Package policyfile finds the policy that a flag or an agent file names: a file, or a built-in policy.
//
// [Resolve] turns a name into a reference once, when a person gives it, and a session records the reference. So a file
// that appears later cannot take the place of a built-in policy.
package policyfile
