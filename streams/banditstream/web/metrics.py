"""Prometheus metrics, read off the worker when they are scraped."""

import time
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from banditstream.worker.app import Worker
from banditstream.worker.meters import LATENCY_BOUNDS

_CAUSES = ("json", "schema", "size", "feature", "late")


class WorkerCollector(Collector):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def collect(self) -> Iterator[Metric]:
        worker, meters = self._worker, self._worker.commons.meters
        totals = meters.totals
        clicks = totals.clicks + totals.organic_clicks
        running = sum(partition.task is not None for partition in worker.partitions.values())
        events = {
            "impression": totals.impressions,
            "click": clicks,
            "duplicate": totals.duplicates,
            "rejected": totals.rejected,
            "erased": totals.erased,
        }
        causes = {cause: meters.dead_letters[cause] for cause in _CAUSES}
        states = {"running": running, "restoring": len(worker.partitions) - running}
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        yield _labelled(counter, "events", "Events committed.", "type", events)
        yield _labelled(counter, "dead_letters", "Dead letters committed.", "cause", causes)
        yield _labelled(counter, "http_requests", "Requests for lists.", "outcome", meters.requests)
        yield _labelled(gauge, "partitions", "Partitions assigned.", "state", states)
        lag = {str(number): records for number, records in worker.lag().items()}
        yield _labelled(gauge, "lag_records", "Records not yet processed.", "partition", lag)
        now = worker.moment().now
        live = int(worker.site.catalogue.live(now).sum()) if worker.loaded else 0
        for kind, name, text, value in (
            (counter, "lists", "Lists published or withdrawn.", meters.lists),
            (counter, "forwarded", "Records found in another user's partition.", meters.forwarded),
            (counter, "commit_failures", "Times a partition started over.", meters.commit_failures),
            (gauge, "join_ratio", "Share of recent clicks that joined.", meters.join_ratio),
            (
                gauge,
                "model_age_seconds",
                "Time since statistics last arrived.",
                time.monotonic() - worker.statistics.heard_at,
            ),
            (gauge, "group_partitions", "Partitions in all.", worker.commons.cluster.partitions),
            (gauge, "live_articles", "Articles that can be listed.", live),
            (gauge, "ready", "1 once the first restore is done.", worker.ready),
        ):
            yield kind(f"banditstream_{name}", text, float(value))
        bounds = [*map(str, LATENCY_BOUNDS.tolist()), "+Inf"]
        yield HistogramMetricFamily(
            "banditstream_click_to_list_seconds",
            "From a click's Kafka timestamp to the commit of its list.",
            list(zip(bounds, meters.latency_counts.cumsum().tolist(), strict=True)),
            meters.latency_sum,
        )


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    label: str,
    values: Mapping[str, int],
) -> Metric:
    family = kind(f"banditstream_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
