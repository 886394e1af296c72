//! Faults planted in a stand-in pipeline.
