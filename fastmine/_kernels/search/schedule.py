"""The depth-first walk, and how threads share it.

Searchers take one owner at a time. When none is left they take single children of the owners still
in progress, so one heavy item cannot hold the search up. Output carries a key that restores the
order of a single thread.

The board has a cache line for the next task, and one per searcher for its *offer*: its task in the
high half and, counting down, its next child in the low half.
"""

from fastmine._kernels.intrinsics import exchange, fetch_add
from fastmine._kernels.jit import step
from fastmine._kernels.search.constants import DONE, RUNNING
from fastmine._kernels.search.cost_model import VISIT
from fastmine._kernels.search.extensions import PRUNED, is_worth_entering, start_frame
from fastmine._kernels.search.records import Frame, Frames, SearchState
from fastmine._kernels.search.sink import enter_group, extend_path, report, sink_status
from fastmine._kernels.search.state import Goal, Root, Schedule, Sink, Workspace
from fastmine._kernels.signatures import Int64s

LINE = 16
NOTHING_OFFERED = 1 << 31  # Failed claims count down from here, never into the task.
LOW_HALF = (1 << 32) - 1


@step
def claim_child(board: Int64s, searcher: int) -> int:
    """One child from the searcher's offer, or 0."""
    claim = fetch_add(board, (searcher + 1) * LINE, -1)
    return claim if claim & LOW_HALF > NOTHING_OFFERED else 0


@step
def start_task(schedule: Schedule, state: SearchState, root: Frame, task: int) -> None:
    state.segment_open &= task == state.task + 1
    state.task, state.key, state.depth = task, task << 32, 0
    root.child = schedule.owners[task]
    enter_group(state, schedule.group_of[root.child], schedule.minsups)


@step
def take_job(schedule: Schedule, state: SearchState, frames: Frames) -> bool:
    """Move to an owner, or to one of its children. False when all are taken."""
    claim, state.stolen = state.stolen or claim_child(schedule.board, state.searcher), 0
    task = claim >> 32 if claim else fetch_add(schedule.board, 0, 1)
    if task >= len(schedule.owners):
        for searcher in range(len(schedule.board) // LINE - 1):
            claim = claim or claim_child(schedule.board, searcher)
        if not claim:
            return False
        task = claim >> 32
    if not claim or task != state.task:
        start_task(schedule, state, frames[0], task)
        state.stolen = claim
        state.segment_open &= not claim
    else:
        child = (claim & LOW_HALF) - NOTHING_OFFERED - 1
        state.segment_open &= child == frames[1].child - 1
        frames[1].child, state.depth, state.key = child, 1, (task << 32) + LOW_HALF - child
    return True


@step
def next_child(goal: Goal, schedule: Schedule, state: SearchState, frames: Frames) -> bool:
    """Move to the next itemset to visit. False when there is none."""
    # A top-k search keeps each owner to itself: taking its best children first raises the bar.
    shared_depth = 0 if goal.top_k else 1
    while state.depth > shared_depth:
        frame = frames[state.depth]
        frame.child += 1
        if frame.child < frame.n_candidates:
            return True
        state.depth -= 1
    return take_job(schedule, state, frames)


@step
def next_visit(goal: Goal, schedule: Schedule, root: Root, space: Workspace) -> int:
    """Start the next visit with an empty frame. Gives RUNNING, or the reason to return."""
    state, frames = space.state[0], space.frames
    while True:
        status = sink_status(goal, space.sink, state)
        if status != RUNNING:
            return status
        if not state.unfinished and not next_child(goal, schedule, state, frames):
            return DONE
        depth, parent = state.depth, frames[state.depth]
        entries = space.store.entries if depth else root.store.entries
        child = entries[parent.entries + parent.child]
        state.unfinished = child.support >= state.minsup
        if state.unfinished:
            extend_path(space.sink, depth, child.code)
            start_frame(parent, frames[depth + 1], depth, child.support)
            state.sibling_work = state.work - parent.work_mark
            state.work += VISIT
            return RUNNING


@step
def finish_visit(
    goal: Goal, schedule: Schedule, state: SearchState, frame: Frame, sink: Sink
) -> None:
    """Report the frame's itemset, and enter the frame if more can lie below."""
    depth, state.unfinished = state.depth, False
    if state.stolen or frame.support == PRUNED:  # A stolen task's first searcher has done both.
        return
    report(goal, sink, state, frame, depth + 1, schedule.minsups)
    if not is_worth_entering(goal, frame, depth):
        return
    frame.work_mark = state.work
    if depth or goal.top_k:
        frame.child, state.depth = -1, depth + 1
    else:
        frame.child = frame.n_candidates
        offer = (state.task << 32) + NOTHING_OFFERED + frame.n_candidates
        exchange(schedule.board, (state.searcher + 1) * LINE, offer)
