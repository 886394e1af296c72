//! Faults planted in a stand-in store.
