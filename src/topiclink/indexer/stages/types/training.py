"""Fine-tunes the type model on the entities whose type the rules have assigned.

This is co-training (Blum and Mitchell 1998), with titles and link contexts as the two views. The first round labels the
remaining entities, and the second also trains on those labels, and so learns many more first names and verbs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from topiclink.arrays import factorize_array
from topiclink.indexer.stages.types.features import FeatureFiles, MentionFeatures, TitleFeatures
from topiclink.indexer.stages.types.rules import RuleKind, RuleTypes
from topiclink.kb.schema import WIKI_TYPES
from topiclink.linker.entity_types.model import TypeModel
from topiclink.ml.activations import softmax
from topiclink.ml.optimizers import SparseAdagrad

_ONE_HOT = np.eye(len(WIKI_TYPES), dtype=np.float32)
_PERSON_INDEX = WIKI_TYPES.index("person")
_ROUND_COUNT = 2
# The limit on the titles, and on the mentions, that are trained on.
_MAX_EXAMPLES = 1_500_000
_BATCH_SIZE = 4096
# A small dataset gets smaller batches, so that it still makes this many updates.
_MIN_BATCH_COUNT = 50
_LEARNING_RATE = 0.3
# One in this many labelled entities is held out, to fit the pooling layer and to measure the accuracy.
_VALIDATION_STRIDE = 8
_MAX_VALIDATION_ENTITIES = 20_000
# A wrong label for an entity with this many links costs most, so its definition is used only after the first round.
_POPULAR_LINK_COUNT = 16
# A predicted type becomes a label for the next round if it has at least this probability.
_MIN_PSEUDO_LABEL_PROBABILITY = 0.7
_PRIOR_SHIFT_ITERATIONS = 10


class _Dataset(NamedTuple):
    """Training examples that have the same kinds of feature.

    Attributes:
        rows: The entity whose type is each example's label, of shape (example_count,).
        features: Indices into the weights, of shape (example_count, feature_count).
        is_person_only: Whether an example is used only if the entity is a person, of shape (example_count,).
        adds_prior: Whether the log frequencies of the types are added to the logits, so that the weights omit them.
    """

    rows: np.ndarray
    features: np.ndarray
    is_person_only: np.ndarray
    adds_prior: bool = False


def train_type_model(
    initial_model: TypeModel,
    features: FeatureFiles,
    rule_types: RuleTypes,
    is_trainable: np.ndarray,
    link_counts: np.ndarray,
) -> tuple[TypeModel, float]:
    """Return the fine-tuned model and its validation accuracy. All arrays have the shape (entity_count,)."""
    labelled_rows = np.flatnonzero(is_trainable & (rule_types.kinds >= RuleKind.DEFINITION))
    validation_rows = _subsample_rows(labelled_rows[::_VALIDATION_STRIDE])
    validation_types = rule_types.types[validation_rows]
    unlabelled_rows = _subsample_rows(np.flatnonzero(is_trainable & (rule_types.kinds == RuleKind.NONE)))

    training_types = RuleTypes(rule_types.types, rule_types.kinds.copy())
    training_types.kinds[validation_rows] = RuleKind.NONE
    is_deferred = (training_types.kinds == RuleKind.DEFINITION) & (link_counts >= _POPULAR_LINK_COUNT)
    has_label = (training_types.kinds > RuleKind.NONE) & ~is_deferred
    targets = _ONE_HOT[rule_types.types] * has_label[:, None]
    datasets = _sample_datasets(features, is_trainable)
    for _ in range(_ROUND_COUNT):
        weights = _fit_weights(initial_model.dequantized_weights, datasets, targets)
        inputs = features.compute_pooling_inputs(TypeModel.quantize(weights, initial_model.pooling))
        pooling = _fit_pooling(inputs[validation_rows], _ONE_HOT[validation_types])
        accuracy = float(((inputs[validation_rows] @ pooling).argmax(1) == validation_types).mean())
        pooling[-1] += _estimate_prior_shift(inputs[unlabelled_rows] @ pooling, validation_types)
        probabilities = training_types.combine_with(softmax(inputs @ pooling))
        is_confident = probabilities.max(1, keepdims=True) >= _MIN_PSEUDO_LABEL_PROBABILITY
        targets = _ONE_HOT[probabilities.argmax(1)] * is_confident
    return TypeModel.quantize(weights, pooling), accuracy


def _subsample_rows(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MAX_VALIDATION_ENTITIES + 1]


def _sample_datasets(features: FeatureFiles, is_trainable: np.ndarray) -> list[_Dataset]:
    """Return names alone, contexts alone and both together, so that the model also works with only one of them."""
    rng = np.random.default_rng(0)
    title_rows, titles = _sample_titles(features, is_trainable, rng)
    mentions = _sample_mentions(features, is_trainable, rng)
    # Every second title also gives an example with its last word, as a surname.
    name_rows = np.append(title_rows, title_rows[::2])
    name_features = np.vstack([titles.full_title, titles.last_word[::2]])
    is_surname = np.arange(len(name_rows)) >= len(title_rows)
    return [
        _Dataset(name_rows, name_features, is_surname),
        _Dataset(mentions.rows, mentions.context, mentions.is_person_only, adds_prior=True),
        _Dataset(mentions.rows, np.hstack([mentions.name, mentions.context]), mentions.is_person_only),
    ]


def _sample_titles(
    features: FeatureFiles, is_trainable: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, TitleFeatures]:
    """Return the rows of about `_MAX_EXAMPLES` trainable entities at most, and their features."""
    is_sampled = is_trainable & (rng.random(len(is_trainable)) * is_trainable.sum() < _MAX_EXAMPLES)
    batches = []
    start = 0
    for batch in map(np.load, features.title_paths):  # Each has the shape (2, entity_count, feature_count).
        end = start + batch.shape[1]
        batches.append(batch[:, is_sampled[start:end]])
        start = end
    return np.flatnonzero(is_sampled), TitleFeatures(*np.concatenate(batches, axis=1))


def _sample_mentions(features: FeatureFiles, is_trainable: np.ndarray, rng: np.random.Generator) -> MentionFeatures:
    mention_count = sum(len(MentionFeatures.load(path).rows) for path in features.mention_paths)
    batches = []
    for mentions in map(MentionFeatures.load, features.mention_paths):
        keep_mask = is_trainable[mentions.rows] & (rng.random(len(mentions.rows)) * mention_count < _MAX_EXAMPLES)
        batches.append([column[keep_mask] for column in mentions])
    return MentionFeatures(*map(np.concatenate, zip(*batches, strict=True)))


def _fit_weights(weights: np.ndarray, datasets: Sequence[_Dataset], targets: np.ndarray) -> np.ndarray:
    """Run one epoch of softmax regression with Adagrad, and return `weights`, which are changed in place.

    `weights` has the shape (feature_slot_count, type_count). `targets` has (entity_count, type_count), and is one-hot,
    or zero for an entity without a label.
    """
    rng = np.random.default_rng(0)
    optimizer = SparseAdagrad(weights, _LEARNING_RATE, row_wise=False)
    batches = []
    for dataset in datasets:
        has_label = np.where(dataset.is_person_only, targets[dataset.rows, _PERSON_INDEX], targets.sum(1)[dataset.rows])
        order = rng.permutation(np.flatnonzero(has_label))
        log_prior = np.log(targets[dataset.rows[order]].sum(0) + 1) * dataset.adds_prior
        batch_count = max(len(order) // _BATCH_SIZE, _MIN_BATCH_COUNT)
        batches += [(dataset, log_prior, indices) for indices in np.array_split(order, batch_count) if len(indices)]
    for batch_index in rng.permutation(len(batches)):
        dataset, log_prior, indices = batches[batch_index]
        active_slots, columns = factorize_array(dataset.features.take(indices, 0).ravel())
        offsets = np.arange(len(indices) + 1) * dataset.features.shape[1]
        inputs = csr_array((np.ones(len(columns), np.float32), columns, offsets), (len(indices), len(active_slots)))
        errors = softmax(inputs @ weights.take(active_slots, axis=0) + log_prior) - targets[dataset.rows[indices]]
        optimizer.step(active_slots, inputs.T @ errors)
        weights[0] = 0  # Slot 0 is padding.
    return weights


def _fit_pooling(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit one factor for each block of logits in `inputs`, and one bias for each type, with L2 regularization.

    `inputs` has the shape (n, block_count * type_count + 1), and the one-hot `targets` have (n, type_count). The result
    is the pooling matrix, of shape (block_count * type_count + 1, type_count).
    """
    from scipy.optimize import minimize

    block_count = inputs.shape[1] // len(WIKI_TYPES)

    def to_matrix(parameters: np.ndarray) -> np.ndarray:
        factors, biases = parameters[:block_count], parameters[block_count:]
        return np.vstack([np.kron(factors[:, None], _ONE_HOT), biases]).astype(np.float32)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(inputs.astype(float) @ to_matrix(parameters))
        loss = parameters @ parameters / 2 - np.log(probabilities[targets > 0]).sum()
        matrix_gradient = inputs.T @ (probabilities - targets)
        factor_gradients = [block.trace() for block in np.split(matrix_gradient[:-1], block_count)]
        return loss, parameters + np.append(factor_gradients, matrix_gradient[-1])

    initial_parameters = np.zeros(block_count + len(WIKI_TYPES))
    return to_matrix(minimize(compute_loss_and_gradient, initial_parameters, jac=True, method="L-BFGS-B").x)


def _estimate_prior_shift(unlabelled_logits: np.ndarray, validation_types: np.ndarray) -> np.ndarray:
    """Return the correction of the biases, of shape (type_count,), for the type frequencies of unlabelled entities.

    These differ from the frequencies among labelled entities, and are estimated by EM (Saerens et al. 2002).
    """
    counts = np.bincount(validation_types, minlength=len(WIKI_TYPES)) + 1
    labelled_prior = counts / counts.sum()
    shift = np.zeros(len(WIKI_TYPES))
    for _ in range(_PRIOR_SHIFT_ITERATIONS):
        unlabelled_prior = (softmax(unlabelled_logits + shift).sum(0) + labelled_prior) / (len(unlabelled_logits) + 1)
        shift = np.log(unlabelled_prior / labelled_prior)
    return shift
