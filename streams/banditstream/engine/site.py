"""What all shards of a process share: the settings, the catalogue, the model and the ranker."""

from banditmodels.draws import mix
from banditstream import limits
from banditstream.engine.article_sums import Layout
from banditstream.engine.catalogue import Catalogue
from banditstream.engine.clock import Moment
from banditstream.engine.forms import as_objects
from banditstream.engine.keys import category_keys, keys_of
from banditstream.engine.learning import Terms
from banditstream.engine.ledger import Ledger
from banditstream.engine.model import Model
from banditstream.engine.pools import Pools
from banditstream.engine.profile import gather, new_profile
from banditstream.engine.ranking import Query, Ranker
from banditstream.engine.recipe import Recipe
from banditstream.engine.variants import Experiment, Variant
from banditstream.errors import UserError
from banditstream.events import DEFAULT_LIST, DEFAULT_USER, Recommendation
from banditstream.features import FeatureReader
from banditstream.fitted import load_feature_maps
from banditstream.settings import Settings


class Site:
    def __init__(self, settings: Settings, recipe: Recipe | None = None) -> None:
        self.settings = settings
        self.experiment = Experiment(settings)
        policies = self.experiment.policies
        self.user_features, article_features = _feature_readers(settings)
        names = self.user_features.names
        shared = (len(names) + 1) * len(article_features.names)
        if "linucb-hybrid" in policies and shared > limits.SHARED_FEATURES:
            raise UserError(
                f"linucb-hybrid would have {shared:,} shared features (user features and a "
                f"constant, times article features); the limit is {limits.SHARED_FEATURES:,}"
            )
        plain = any(policy.startswith("linucb") for policy in policies)
        weighted = not plain or not policies.isdisjoint({"blend", "thompson"})
        # What the model reads: one shard's own ledger, or the sum of every partition's.
        self.ledger = Ledger(
            Layout(tuple(names), weighted, plain), settings.article_half_life * 1000.0
        )
        self.terms = Terms(
            feature_keys=category_keys(names),
            window=round(settings.join_window * 1000),
            hold=round((settings.join_window + settings.lateness) * 1000),
            article_retention=round(settings.article_retention * 1000),
            counts_views=settings.max_unclicked_views is not None,
            list_room=settings.top_k,
        )
        self.profile = new_profile()  # Scratch space.
        self.catalogue = Catalogue(settings, article_features)
        self.model = Model(settings, policies, self.catalogue, self.ledger, recipe or Recipe())
        pools = Pools(settings, self.catalogue, self.model)
        self.ranker = Ranker(settings, self.experiment, self.model, pools, self.terms.feature_keys)

    def default_list(
        self, query: Query, moment: Moment, user: str = DEFAULT_USER
    ) -> Recommendation:
        """For a visitor of whom nothing is known: the average user's list.

        The one that all share follows the `policy` setting, and its id starts with `default-`.
        A named visitor's follows their variant.
        """
        keys = keys_of([user])
        audience = self.ranker.audience([user], keys, gather([None]), moment)
        audience.contexts[0, :-1] = self.model.pooled.centre[:-1]
        if user != DEFAULT_USER:
            [made] = self.ranker.rank(as_objects, audience, self.experiment.assign(keys), query)
        else:
            audience.askers.seeds[0] = mix(self.settings.seed, self.model.version)
            variant = Variant(None, self.settings.policy, 1.0)
            [made] = self.ranker.rank_as(as_objects, variant, audience, query)
            made.recommendation_id = f"{DEFAULT_LIST}{moment.now}-{made.recommendation_id[:6]}"
        made.default = True
        return made


def _feature_readers(settings: Settings) -> tuple[FeatureReader, FeatureReader]:
    if settings.features_file is None:
        return (
            FeatureReader("user_features", settings.user_features),
            FeatureReader("article_features", settings.article_features),
        )
    maps = load_feature_maps(settings.features_file)
    user, article = (
        FeatureReader("features_file", fitted.inputs, fitted.apply, fitted.outputs)
        for fitted in (maps.user, maps.article)
    )
    return user, article
