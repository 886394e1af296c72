//! No secret reaches a message, a summary, a report or the warehouse.
