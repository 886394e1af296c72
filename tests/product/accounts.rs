//! Every planned item is accounted for, whatever becomes of the target or the agent.

mod crashes;
mod lost_agents;
mod targets;
