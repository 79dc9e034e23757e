"""What one impression or click does: to the totals, to its user's row and to its articles.

Counts are weighted by their event's time, and a click is organic until its impression is there, so
the order of arrival changes no count.
"""

from typing import NamedTuple

import numpy as np

from banditmodels import calibration
from banditmodels.compiled import Floats, Ints, kernel, step
from banditstream.engine import interests, joins, leanings, views
from banditstream.engine.batch import NO_IMPRESSION, Batch
from banditstream.engine.clock import Moment, believed
from banditstream.engine.interests import Beliefs
from banditstream.engine.joins import BODY, JOINED, STATE, TS, WAITING, Arena
from banditstream.engine.keys import find
from banditstream.engine.profile import (
    FEATURES,
    MARKS,
    Profile,
    Records,
    Rows,
    find_mark,
    load,
    put_mark,
    save,
    write_context,
)

IMPRESSIONS, VIEWS, CLICKS, ORGANIC, DUPLICATES, REJECTED, ERASED = range(7)  # As in `Totals`.
COUNTED, IGNORED, TOO_LATE = range(3)
TRIAL = np.dtype([("article", "<i8"), ("context", "<i4"), ("exposure", "<f4")])
A_CLICK = -1.0  # In place of an exposure.
_ARTICLE_LEAD = 6 * 3_600_000  # One user's clock may age an article's sums by no more.


class Terms(NamedTuple):
    feature_keys: Ints
    window: int
    hold: int  # How long a join entry is kept.
    article_retention: int
    counts_views: bool
    list_room: int


class Findings(NamedTuple):
    totals: Ints
    evidence: Floats
    verdicts: Ints  # One an event.
    refreshed: Ints  # One a user.
    sizes: Ints  # Of the contexts and of the trials.
    contexts: Floats
    times: Ints
    trials: Records
    leaning_evidence: Floats
    views: Floats  # Scratch space for one impression,
    leanings: Floats  # and for its user.


class Work(NamedTuple):
    batch: Batch
    beliefs: Beliefs
    terms: Terms
    moment: Moment
    profile: Profile
    arena: Arena
    found: Findings


@kernel
def learn(work: Work, variants: Ints, rows: Rows, out: Rows) -> None:
    """Apply each user's events to their row. `out` leaves room after each row for its list."""
    batch, profile, moment, end = work.batch, work.profile, work.moment, 0
    for user in range(len(rows.starts)):
        load(profile, rows.words, rows.starts[user])
        head = profile.head[0]
        events = batch.by_user[batch.user_starts[user] : batch.user_starts[user + 1]]
        if head.time > moment.ceiling:  # The row was written under a wrong clock.
            head.time = head.features_time = moment.clock
        time = head.time
        for event in events:
            time = max(time, believed(moment, batch.ts[event]))
        interests.advance(profile, work.beliefs, time)
        if head.variant != variants[user]:
            head.variant, head.variant_views, head.variant_clicks = variants[user], 0, 0
        first_entry = joins.open_user(work.arena, profile, moment, work.terms.hold)
        for event in events:
            if head.erased_at and batch.ts[event] <= head.erased_at:
                work.found.totals[ERASED] += 1
                verdict = IGNORED
            elif event < batch.impressions:
                verdict = _impression(work, user, event)
            else:
                verdict = _click(work, user, event)
            work.found.verdicts[event] = verdict
            work.found.refreshed[user] += verdict == COUNTED
        joins.close_user(work.arena, profile, batch.user_keys[user], first_entry)
        _review_marks(work)
        head.revision += max(work.found.refreshed[user], len(events) == 0)
        out.starts[user] = end
        out.ends[user] = save(profile, out.words, end)
        end = out.ends[user] + work.terms.list_room


@step
def _keep_until(work: Work, time: int) -> int:
    return max(time, work.moment.clock, work.moment.horizon) + work.terms.hold


@step
def _new_context(work: Work, features: Records, count: int, ts: int) -> int:
    found, at = work.found, int(work.found.sizes[0])
    write_context(features, count, work.terms.feature_keys, found.contexts[at])
    found.times[at] = min(believed(work.moment, ts), work.moment.clock + _ARTICLE_LEAD)
    found.sizes[0] += 1
    return at


@step
def _new_trial(found: Findings, article: int, context: int, exposure: float) -> None:
    trial = found.trials[found.sizes[1]]
    trial.article, trial.context, trial.exposure = article, context, exposure
    found.sizes[1] += 1


@step
def _write_features(context: Floats, feature_keys: Ints, features: Records) -> int:
    count = 0
    for column in range(len(feature_keys)):
        if context[column]:
            features[count].key, features[count].value = feature_keys[column], context[column]
            count += 1
    return count


@step
def _impression(work: Work, user: int, event: int) -> int:
    batch, profile, arena, found = work.batch, work.profile, work.arena, work.found
    head, key, ts = profile.head[0], joins.impression_key(batch, user, event), batch.ts[event]
    if find(arena.lookup, key) >= 0:
        found.totals[DUPLICATES] += 1
        return IGNORED
    if head.forgotten and ts <= head.forgotten:
        return TOO_LATE
    items = batch.items[batch.item_starts[event] : batch.item_starts[event + 1]]
    found.totals[IMPRESSIONS] += 1
    found.totals[VIEWS] += len(items)
    head.variant_views += len(items)
    time, feature_keys = believed(work.moment, ts), work.terms.feature_keys

    at = _new_context(work, profile.features, profile.counts[FEATURES], ts)
    context = found.contexts[at]
    if batch.has_features[event]:
        for column in range(len(feature_keys)):
            context[column] = batch.features[event, column]
        if time >= head.features_time:
            head.features_time = time
            profile.counts[FEATURES] = _write_features(context, feature_keys, profile.features)
    beliefs, age = work.beliefs, head.time - time
    views.count_views(
        beliefs, profile, items, context, age, found.evidence, found.views, found.leanings
    )

    body = arena.features[joins.next_body(arena) :]
    count = _write_features(context, feature_keys, body)
    count += leanings.write_notes(beliefs.leaning_keys, found.leanings, body[count:])
    entry = joins.append(arena, key, ts, _keep_until(work, time), count, len(items))
    for slot in range(len(items)):
        seen = found.views[:, slot]
        _new_trial(found, items[slot], at, seen[views.EXPOSURE])
        word = joins.item_word(
            items[slot],
            int(seen[views.REPEATS]),
            int(seen[views.AGE]),
            seen[views.SLOW_LIFT],
            seen[views.FAST_LIFT],
        )
        arena.words[entry + BODY + count + slot] = word
        if work.terms.counts_views:
            put_mark(profile, items[slot], time // 1000, 1, 0)
    if joins.is_waiting(profile, work.moment):
        for article in items:
            click = find(arena.lookup, joins.click_key(batch, user, event, article))
            if click >= 0 and arena.words[click + STATE] & WAITING:
                arena.words[click + STATE] &= ~WAITING
                joins.changed(arena, batch.user_keys[user], click)
                head.waiting = max(head.waiting - 1, 0)
                _join(work, user, entry, click, article)
    return COUNTED


@step
def _click(work: Work, user: int, event: int) -> int:
    batch, profile, arena, totals = work.batch, work.profile, work.arena, work.found.totals
    head, ts, key = profile.head[0], batch.ts[event], batch.items[batch.item_starts[event]]
    entry_key = joins.click_key(batch, user, event, key)
    click = find(arena.lookup, entry_key)
    verdict = IGNORED if click >= 0 else COUNTED
    if click < 0 and head.forgotten and ts <= head.forgotten:
        mark = find_mark(profile, key)
        if mark >= 0 and profile.marks[mark].clicked:  # Its entry has expired, but not its mark.
            totals[DUPLICATES] += 1
            return IGNORED
    if click < 0:
        time = believed(work.moment, ts)
        click = joins.append(arena, entry_key, ts, _keep_until(work, time), 0, 0)
        totals[ORGANIC] += 1
        profile.marks[put_mark(profile, key, time // 1000, 0, 1)].uncredited = 1
        article = find(work.beliefs.articles, key)
        if article >= 0:
            interests.credit_click(profile, work.beliefs, article, time)
            profile.marks[profile.counts[MARKS] - 1].uncredited = 0
    else:
        totals[DUPLICATES] += 1
        if ts < arena.words[click + TS]:  # The earliest of the repeats stands for them all.
            arena.words[click + TS] = ts
            joins.changed(arena, batch.user_keys[user], click)
    if batch.impression_keys[event] != NO_IMPRESSION:
        impression = find(arena.lookup, joins.impression_key(batch, user, event))
        if impression >= 0:
            _join(work, user, impression, click, key)
        elif not arena.words[click + STATE] & WAITING:
            arena.words[click + STATE] |= WAITING
            joins.changed(arena, batch.user_keys[user], click)
            head.waiting = head.waiting + 1 if joins.is_waiting(profile, work.moment) else 1
            head.waiting_until = max(head.waiting_until, joins.keep_of(arena, click))
    return verdict


@kernel
def _join(work: Work, user: int, impression: int, click: int, article: int) -> None:
    arena, found = work.arena, work.found
    words = arena.words
    slot = joins.slot_in(arena, impression, article)
    delay = words[click + TS] - words[impression + TS]
    if slot < 0 or abs(delay) > work.terms.window or words[click + STATE] & JOINED:
        return
    words[click + STATE] |= JOINED
    joins.changed(arena, work.batch.user_keys[user], click)
    found.totals[ORGANIC] -= 1
    found.totals[CLICKS] += 1
    work.profile.head[0].variant_clicks += 1
    count = joins.feature_count(words[impression + STATE])
    features = arena.features[impression + BODY : impression + BODY + count]
    _new_trial(found, article, _new_context(work, features, count, words[impression + TS]), A_CLICK)
    position = find(work.beliefs.articles, article)
    leanings.score_click(work.beliefs, features, position, found.leaning_evidence)
    repeats, age, slow, fast = joins.item_notes(words[joins.first_item(arena, impression) + slot])
    calibration.add_click(found.evidence, slot, repeats, age, slow, fast, float(delay))


@step
def _review_marks(work: Work) -> None:
    """Credit clicks whose article has reached the catalogue since, and drop long-gone articles."""
    profile, kept = work.profile, 0
    long_ago = (work.moment.horizon - work.terms.article_retention) // 1000
    for at in range(profile.counts[MARKS]):
        mark = profile.marks[at]
        if mark.uncredited or mark.second < long_ago:
            article = find(work.beliefs.articles, mark.key)
            if article >= 0 and mark.uncredited:
                interests.credit_click(profile, work.beliefs, article, int(mark.second) * 1000)
                mark.uncredited = 0
            elif article < 0 and mark.second < long_ago:
                continue
        profile.marks[kept] = mark
        kept += 1
    profile.counts[MARKS] = kept
