"""What the name of a folder or file says about its role: a split, an expression, a person."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import pairwise

from facefold.datasets.columns import SPLITS
from facefold.labels import LABELS, canonical_label

# States that people label faces with. They are only evidence: such classes keep their names.
_STATE = re.compile(
    r"(amus|annoy|confus|delight|disappoint|distract|embarrass|excit|frustrat|irritat)\w+"
    r"|(dis|un|non?)?(engag\w+|attentive|focus+ed|interest(ed)?|happy|smil\w+|pain\w*|stress\w*)"
    r"|bored(om)?|anxi\w+|tired|sleepy|drows\w+|alert|awake|yawn\w*|fatigued?|relaxed|worried"
    r"|laugh\w*|cry(ing)?|frown\w*|wink\w*|grimac\w+|scream\w*|shock(ed)?|pride|proud|a?shamed?"
    r"|guilty?|awe|curious|puzzled|thinking|helpless(ness)?|positive|negative|repression"
)
# Names that are no classes, as `words` spells them.
_OTHER_ROLES = {
    "people": r"(s|p|sn|sub|subj|subject|person|participant|actor|user|speaker|patient|student"
    r"|child|volunteer|id|pid) \d+|\d{3,}",
    "dates": r"(\w+ )?((19|20)\d\d \d\d?( \d\d?)?|\d\d? \d\d? (19|20)\d\d|(19|20)\d{6})( .*)?",
    "recordings": r"(take|clip|video|vid|seq|sequence|shot|scene|trial|rec|recording)( .*)? \d+",
    "parts of the set": r"(part|batch|fold|set|session|day|cam|camera|disk|run|shard) (\d+|[a-e])",
    "kinds of file": r"(images?|imgs?|photos?|images?|pics|faces|frames|videos?|clips|media|data"
    r"|dataset|files|raw|originals?|crops|cropped|aligned|resized|augmented|thumbnails"
    r"|labels|annotations|unlabell?ed|unsorted|dcim|docs|assets|figures|plots|outputs?|results"
    r"|runs|logs|examples|samples|predictions)( \d+)?",
}
# No list holds every name, but a group of people mostly has a few of the commonest.
_GIVEN_NAME = re.compile(
    "aaron|abdul|adam|ahmed|aisha|alex|alexander|ali|alice|amir|amy|ana|andrea|andrew|ann|anna"
    "|anne|anton|ben|bob|brian|carl|carla|carlos|carol|charles|charlie|chen|chris|claire|clara|dan"
    "|daniel|dave|david|diana|dmitri|dora|elena|elizabeth|emily|emma|eric|erin|eva|eve|fatima"
    "|felix|finn|fiona|george|hana|hannah|hans|harry|helen|hiroshi|hugo|ian|ivan|jack|jakob|james"
    "|jan|jane|jean|jennifer|jessica|joe|john|jonas|jose|joseph|juan|julia|karen|kate|kevin|kim"
    "|laura|lea|lena|leo|li|linda|lisa|lucas|lucy|luis|maria|marie|martin|mary|matthew|maya"
    "|mei|mia|michael|mike|mohamed|mohammed|muhammad|nina|noah|olga|oliver|olivia|omar|paul|pedro"
    "|peter|pierre|priya|rahul|raj|richard|robert|sam|sara|sarah|sofia|sophie|steve|susan|thomas"
    "|tim|tom|wei|william|yuki|zoe"
)
_JOINED_SPLIT = re.compile(r"(?<=.)(set|data|images|imgs|list|labels|split)$")  # As in trainset.
_ROLES = {role: re.compile(expression) for role, expression in _OTHER_ROLES.items()}


def words(name: str) -> list[str]:
    """'FER2013Train_set' gives fer, 2013, train and set."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def expression_in(name: str) -> str | None:
    """'3 happy' gives 'happiness', and 'bored_2' gives 'bored'."""
    found = [canonical_label(word) for word in words(name)]
    known = (word for word in found if word in LABELS)
    return next(known, None) or next(filter(_STATE.fullmatch, found), None)


def expressiveness(names: Collection[str]) -> float:
    """From 0 to 1, how surely these are the names of expressions. Other states count half."""
    found = [expression_in(name) for name in names]
    return sum(1 if word in LABELS else 0.5 for word in found if word) / max(len(names), 1)


def role(name: str) -> str | None:
    """What a name stands for, if it is plainly no class."""
    if split_of(name):
        return "splits"
    spelt = " ".join(words(name))
    return next((role for role, form in _ROLES.items() if form.fullmatch(spelt)), None)


def common_role(names: Collection[str]) -> str | None:
    """The role of over half of the names."""
    firsts = [word for name in names for word in words(name)[:1]]
    if 4 * sum(1 for word in firsts if _GIVEN_NAME.fullmatch(word)) >= len(names) > 0:
        return "people"
    counts = Counter(map(role, names))
    return next((found for found, count in counts.items() if 2 * count > len(names)), None)


def split_of(name: str) -> str | None:
    """'Training Set' and 'FER2013Train' give 'train'."""
    found = splits_in(name)
    return found.pop() if len(found) == 1 and not expression_in(name) else None


def splits_in(name: str) -> set[str]:
    """The splits that the words of a name or path speak of."""
    parts = [_JOINED_SPLIT.sub("", word) for word in words(name)]
    for first, second in pairwise(parts):
        if first + second in SPLITS:  # PublicTest is no test set.
            return {SPLITS[first + second]}
    return {SPLITS[word] for word in parts if word in SPLITS}


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def levels(folders: Iterable[str]) -> list[dict[str, str]]:
    """For each depth, the name at that depth of each folder that reaches it."""
    found: list[dict[str, str]] = []
    for folder in filter(None, folders):
        for depth, name in enumerate(folder.split("/")):
            if depth == len(found):
                found.append({})
            found[depth][folder] = name
    return found


def split_folders(folders: Iterable[str]) -> dict[str, str]:
    """The split of each folder that lies in one, from the first depth that names splits."""
    for depth, level in enumerate(levels(folders)):
        names = set(level.values())
        plain = {name: SPLITS[name.lower()] for name in names if name.lower() in SPLITS}
        hinted = {name: split for name in names if (split := split_of(name))}
        # `train_augmented` beside `train`, or `test_1` beside `test_2`, is something else.
        counts = Counter(hinted.values())
        splits = {name: split for name, split in hinted.items() if counts[split] == 1} | plain
        if len(set(splits.values())) > 1 or (depth == 0 and plain):
            return {folder: splits[name] for folder, name in level.items() if name in splits}
    return {}
