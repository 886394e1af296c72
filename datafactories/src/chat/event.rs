//! One thing that one user does, as the writers of each protocol see it.

use super::command::Op;
use super::users::{ActorUsers, User};

/// Buffers that are reused from one event to the next.
#[derive(Default)]
pub struct Scratch {
    /// The bytes of one write to a connection.
    pub bytes: Vec<u8>,
    pub escaped: Vec<u8>,
}

/// One thing that one user does.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub op: Op,
    pub users: &'a ActorUsers,
    pub user: &'a User,
    pub peer: Option<&'a User>,
    pub room: Option<&'a str>,
    /// The slots of the room's members, including the user.
    pub members: &'a [usize],
    pub text: Option<&'a str>,
    /// Whether all of the actor's users are logging out, in which case none is notified.
    pub last: bool,
}

impl Event<'_> {
    /// The values of the built-in fields of its truth line, in the order of their names.
    pub fn facts(&self) -> [Option<&str>; 6] {
        [
            Some(self.op.name()),
            Some(self.user.protocol.name()),
            Some(&*self.user.name),
            self.peer.map(|peer| &*peer.name),
            self.room,
            self.text,
        ]
    }

    /// The users to whom a message goes: the room's other members if there is a room, and otherwise
    /// the peer.
    pub fn recipients(&self) -> impl Iterator<Item = &User> {
        let members = self.members.iter().map(|slot| self.users.user(*slot));
        let others = members.filter(|member| member.serial != self.user.serial);
        others.chain(self.peer.filter(|_| self.room.is_none()))
    }
}
