//! One engine, driven as its host would drive it.

use throng_contentmodels::Value;
use throng_contentmodels::units::SECOND;

use super::*;
use crate::sync::messages::{Barrier, QUANTUM};
use crate::test_plans::{MS, REQUEST, WRITE, even_rate, plan, roster, wait};
use crate::{Change, LoadSetting, Update, agent_pools};

fn engine(plan: Plan) -> Engine {
    let pools = agent_pools(&plan);
    Engine::new(Arc::new(plan), &roster(1), 0, pools).unwrap()
}

/// Cuts at `limit`, and returns the time and text of each item that is handed over.
fn cut(engine: &mut Engine, limit: Nanos) -> Vec<(Nanos, String)> {
    let mut items = Vec::new();
    engine.cut(limit, |_, batch| {
        for item in &batch.items {
            items.push((item.order.time, String::from_utf8_lossy(batch.bytes_of(item)).into()));
        }
    });
    items
}

/// Advances to `limit`, and returns the time of each item in milliseconds.
fn run_until(engine: &mut Engine, limit: Nanos) -> Vec<Nanos> {
    engine.advance(limit).unwrap();
    cut(engine, limit).into_iter().map(|(time, _)| time / MS).collect()
}

#[test]
fn items_are_handed_over_in_order_of_time_and_only_before_the_limit() {
    let mut engine = engine(plan(even_rate(4.0), [WRITE, wait(300 * MS), WRITE]));
    assert_eq!(run_until(&mut engine, 500 * MS), [0, 250, 300]);
    assert_eq!(engine.reached(), 500 * MS);
    assert!(!engine.is_done());
    // The last actor's second item would come after the end of the run.
    assert_eq!(run_until(&mut engine, NEVER), [500, 550, 750, 800]);
    assert!(engine.is_done());
}

#[test]
fn the_watermark_never_goes_back() {
    let mut engine = engine(plan(even_rate(4.0), [WRITE]));
    run_until(&mut engine, 400 * MS);
    assert_eq!(run_until(&mut engine, 100 * MS), [0; 0]);
    assert_eq!(engine.reached(), 400 * MS);
}

#[test]
fn a_task_waits_for_its_response_and_binds_it() {
    let mut engine = engine(plan(Load::Count(2), [REQUEST, WRITE]));
    engine.advance(NEVER).unwrap();
    let requests = engine.take_requests();
    assert_eq!(requests.len(), 2);
    engine.note_replies_from(0);
    assert_eq!(cut(&mut engine, NEVER), []);
    assert!(!engine.is_done());

    engine.reply(requests[1].ticket, 5 * MS, Value::text("second"));
    engine.reply(requests[0].ticket, 9 * MS, Value::text("first"));
    engine.note_replies_from(NEVER);
    engine.advance(NEVER).unwrap();
    assert_eq!(cut(&mut engine, NEVER), [(5 * MS, "second".into()), (9 * MS, "first".into())]);
    assert!(engine.is_done());
}

#[test]
fn an_outstanding_response_holds_the_watermark_but_not_other_arrivals() {
    let mut engine = engine(plan(even_rate(4.0), [WRITE, REQUEST]));
    engine.advance(600 * MS).unwrap();
    assert_eq!(engine.take_requests().len(), 3);
    engine.note_replies_from(100 * MS);
    assert_eq!(run_until(&mut engine, 600 * MS), [0]);
    assert_eq!(engine.reached(), 100 * MS);
}

#[test]
fn a_response_from_before_the_watermark_resumes_its_task_at_the_watermark() {
    let mut engine = engine(plan(Load::Count(1), [REQUEST, WRITE]));
    engine.note_replies_from(40 * MS);
    run_until(&mut engine, NEVER);
    let ticket = engine.take_requests()[0].ticket;
    engine.reply(ticket, 10 * MS, Value::Null);
    assert_eq!(run_until(&mut engine, NEVER), [40]);
}

#[test]
fn an_actor_whose_response_comes_after_the_end_of_the_run_sends_nothing_more() {
    let mut engine = engine(plan(Load::Count(1), [REQUEST, WRITE]));
    engine.advance(NEVER).unwrap();
    assert_eq!(engine.alive(), 1);
    let ticket = engine.take_requests()[0].ticket;
    engine.reply(ticket, 2 * SECOND, Value::Null);
    assert_eq!(run_until(&mut engine, NEVER), [0; 0]);
    assert_eq!(engine.alive(), 0);
    assert!(engine.is_done());
}

#[test]
fn stopping_hands_over_what_was_made_and_makes_nothing_more() {
    let mut engine = engine(plan(even_rate(4.0), [WRITE, REQUEST, WRITE]));
    engine.advance(300 * MS).unwrap();
    let ticket = engine.take_requests()[0].ticket;
    engine.stop();
    engine.reply(ticket, 310 * MS, Value::Null);
    assert_eq!(run_until(&mut engine, NEVER), [0, 250]);
    assert_eq!(engine.alive(), 0);
    assert!(engine.is_done());
}

#[test]
fn an_engine_with_feedback_stays_within_a_quantum_of_the_barrier() {
    let mut plan = plan(even_rate(50.0), [WRITE]);
    plan.programs[0].feedback = true;
    let barrier = Barrier { floor: 40 * MS, ..Barrier::first(&plan) };
    let mut engine = engine(plan);
    assert_eq!(run_until(&mut engine, NEVER), [0, 20, 40]);
    assert_eq!(engine.reached(), QUANTUM);
    assert_eq!(engine.next_time(), NEVER);
    engine.receive(Update { barrier, ..Update::default() }).unwrap();
    assert_eq!(run_until(&mut engine, NEVER), [60, 80]);
}

#[test]
fn an_entry_that_is_switched_off_sends_nothing_until_it_is_switched_on() {
    let switch = |on| Change::Load(vec![LoadSetting { scale: 1.0, on }]);
    let ops = [WRITE, wait(100 * MS), WRITE, wait(100 * MS), WRITE];
    let mut engine = engine(plan(Load::Count(1), ops));
    engine.schedule(50 * MS, switch(false));
    engine.schedule(150 * MS, switch(true));
    // Each call stops at the next change.
    let times = Vec::from_iter((0..3).flat_map(|_| run_until(&mut engine, NEVER)));
    assert_eq!(times, [0, 200]);
}
