"""The shapes of GitHub's GraphQL answers, which also say what each missing field costs.

- A `Dispensable` field takes its default if it is refused, null or not understood.
- Any other field costs the node of a list that it is in. The list counts such nodes as lost.
- Outside a list it costs the read, and the run says which field it was.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticUseDefault

T = TypeVar("T")


def moment(stamp: object) -> float:
    """Seconds since the epoch, from one of GitHub's times."""
    return datetime.fromisoformat(str(stamp)).timestamp()


def _or_default(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


Dispensable = Annotated[T, WrapValidator(_or_default)]
Losable = Annotated[T | None, WrapValidator(_or_none)]
Moment = Annotated[float, BeforeValidator(moment)]


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class NodeList(Shape, Generic[T]):
    nodes: list[Losable[T]]

    @property
    def items(self) -> list[T]:
        return [node for node in self.nodes if node is not None]

    @property
    def lost(self) -> bool:
        return any(node is None for node in self.nodes)


class PageInfo(Shape):
    has_next_page: bool
    end_cursor: str | None = None


class PagedNodes(NodeList[T], Generic[T]):
    page_info: PageInfo


class ActorNode(Shape):
    typename: str = Field(alias="__typename")
    login: str

    @property
    def is_bot(self) -> bool:
        return self.typename == "Bot"


def actors_in(value: object) -> Iterator[ActorNode]:
    """Everyone who is named anywhere in an answer."""
    if isinstance(value, ActorNode):
        yield value
    elif isinstance(value, Shape):
        yield from actors_in(list(vars(value).values()))
    elif isinstance(value, list):
        for item in value:
            yield from actors_in(item)


class Named(Shape):
    name: str


class GitObject(Shape):
    oid: str


# Checks


class WorkflowNode(Shape):
    database_id: int | None
    name: str


class WorkflowRunNode(Shape):
    database_id: int
    event: str
    workflow: WorkflowNode


class SuiteIdentity(Shape):
    database_id: int | None
    workflow_run: WorkflowRunNode | None


class SuiteNode(Shape):
    status: str
    conclusion: str | None
    workflow_run: WorkflowRunNode | None


class CheckRunNode(Shape):
    typename: Literal["CheckRun"] = Field(alias="__typename")
    database_id: int
    name: str
    status: str
    conclusion: str | None
    title: Dispensable[str] = ""
    summary: Dispensable[str] = ""
    details_url: Dispensable[str] = ""
    check_suite: SuiteIdentity


class StatusNode(Shape):
    typename: Literal["StatusContext"] = Field(alias="__typename")
    context: str
    state: str
    description: Dispensable[str] = ""
    created_at: Dispensable[str] = ""


class StateCount(Shape):
    state: str
    count: int


class Tally(Shape):
    check_run_counts_by_state: Dispensable[list[StateCount]] = []
    status_context_counts_by_state: Dispensable[list[StateCount]] = []


class TalliedRollup(Shape):
    tally: Dispensable[Tally | None] = None


class RollupNode(TalliedRollup):
    id: Dispensable[str] = ""
    contexts: PagedNodes[CheckRunNode | StatusNode]


class TalliedCommit(Shape):
    status_check_rollup: TalliedRollup | None


class CheckedCommit(TalliedCommit):
    status_check_rollup: RollupNode | None
    check_suites: NodeList[SuiteNode]


class GitActorNode(Shape):
    email: str


class HeadCommit(CheckedCommit):
    oid: str
    tree: GitObject
    parents: Dispensable[NodeList[GitObject] | None] = None
    author: Dispensable[GitActorNode | None] = None
    committer: Dispensable[GitActorNode | None] = None


# What people say


class CommentNode(Shape):
    full_database_id: str | int
    body: str
    created_at: Moment
    author: ActorNode | None  # None for a deleted account.
    editor: ActorNode | None
    submitted_at: Dispensable[Moment] = 0
    state: Dispensable[str] = ""
    commit: Dispensable[GitObject | None] = None


class ReviewNode(CommentNode):
    state: str


class InlineCommentNode(CommentNode):
    diff_hunk: Dispensable[str] = ""


class ThreadNode(Shape):
    id: str
    path: str
    line: Dispensable[int | None] = None
    start_line: int | None  # Without it, a suggestion would replace the wrong lines.
    is_resolved: bool
    is_outdated: Dispensable[bool] = True
    comments: PagedNodes[InlineCommentNode]


class LabelEventNode(Shape):
    typename: Literal["LabeledEvent", "UnlabeledEvent"] = Field(alias="__typename")
    id: str
    created_at: Moment
    actor: ActorNode | None
    label: Named


class RenameNode(Shape):
    created_at: Moment
    actor: ActorNode | None
    previous_title: str


class RevisionNode(Shape):
    body: str = Field(alias="diff")  # Despite its name, it is the whole text after the edit.
    editor: ActorNode | None
    edited_at: Moment


class EditHistory(Shape):
    user_content_edits: Dispensable[NodeList[RevisionNode] | None] = None


class DocumentNode(Shape):
    """The title and description of an issue or a pull request."""

    id: str
    title: str
    body: str
    last_edited_at: Moment | None
    editor: ActorNode | None
    renames: NodeList[RenameNode]


class RepositoryName(Shape):
    name_with_owner: str


class IssueNode(DocumentNode):
    number: int
    repository: RepositoryName
    comments: Dispensable[PagedNodes[CommentNode] | None] = None


class MarkedIssue(Shape):
    number: int
    updated_at: Moment


class OwnIssueNode(IssueNode, MarkedIssue):
    """An issue on which Frankie itself may be asked to build."""

    state: Literal["OPEN", "CLOSED"]
    labels: NodeList[Named]
    comments: PagedNodes[CommentNode]
    timeline_items: PagedNodes[LabelEventNode]


class IssueHolder(Shape):
    issue: Dispensable[IssueNode | None] = None


class IssueLookup(Shape):
    repository: Dispensable[IssueHolder | None] = None


# Pull requests


class TalliedRef(Shape):
    target: TalliedCommit


class HeadRef(TalliedRef):
    target: HeadCommit


class BranchProtection(Shape):
    requires_signatures: Dispensable[bool] = False
    required_status_check_contexts: Dispensable[list[str | None]] = []


class BaseRef(Shape):
    target: GitObject
    ref_update_rule: Dispensable[BranchProtection | None] = None


class DefaultRef(Shape):
    name: str
    target: GitObject


class QueueEntry(Shape):
    enqueued_at: Moment


class MarkedPullRequest(Shape):
    """As much of a pull request as tells the sweep that it has news."""

    number: int
    updated_at: Moment
    head_ref_oid: str
    is_cross_repository: bool
    mergeable: Dispensable[str] = ""
    head_ref: TalliedRef | None

    @model_validator(mode="before")
    @classmethod
    def _without_a_forks_branch(cls, data: Any) -> Any:
        """The token may not reach a fork, and Frankie does not work there."""
        if isinstance(data, dict) and data.get("isCrossRepository"):
            return data | {"headRef": None}
        return data


class PullRequestNode(MarkedPullRequest, DocumentNode):
    state: Literal["OPEN", "CLOSED", "MERGED"]
    is_draft: Dispensable[bool] = False
    author: Dispensable[ActorNode | None] = None
    head_ref_name: str
    head_ref: HeadRef | None
    base_ref_name: str
    base_ref_oid: str
    base_ref: BaseRef | None
    merge_queue_entry: Dispensable[QueueEntry | None] = None
    labels: NodeList[Named]
    closing_issues_references: Dispensable[NodeList[IssueNode] | None] = None
    comments: PagedNodes[CommentNode]
    reviews: PagedNodes[ReviewNode]
    review_threads: PagedNodes[ThreadNode]
    timeline_items: PagedNodes[LabelEventNode]


class BlobNode(Shape):
    text: str  # Settings that cannot be read must not pass for none at all.


class LabelledRepository(Shape):
    labels: Dispensable[NodeList[Named] | None] = None


class RepositoryBasics(LabelledRepository):
    id: str
    name_with_owner: str = Field(pattern="^[^/]+/[^/]+$")
    url: str
    is_archived: Dispensable[bool] = False
    disk_usage: Dispensable[int] = 0  # In kilobytes.
    default_branch_ref: DefaultRef
    settings: BlobNode | None


class RepositoryNode(RepositoryBasics):
    pull_request: PullRequestNode


class CommitWithTree(GitObject):
    tree: GitObject


class DefaultRefWithTree(DefaultRef):
    target: CommitWithTree


class RepositoryWithIssue(RepositoryBasics):
    default_branch_ref: DefaultRefWithTree
    issue: OwnIssueNode


class ShownConversation(Shape):
    closed: Dispensable[bool] = False
    labels: Dispensable[NodeList[Named] | None] = None
    comments: NodeList[CommentNode]


class ShownRepository(LabelledRepository):
    issue_or_pull_request: ShownConversation


class SurveyedRepository(LabelledRepository):
    pull_requests: PagedNodes[MarkedPullRequest]
    issues: Dispensable[NodeList[MarkedIssue] | None] = None


class RecentComment(Shape):
    full_database_id: str | int
    body: str
    author: ActorNode | None
    created_at: Moment
    submitted_at: Dispensable[Moment] = 0
    last_edited_at: Dispensable[Moment] = 0


class RecentThread(Shape):
    comments: NodeList[RecentComment]


class RecentActivity(Shape):
    number: int
    comments: Dispensable[NodeList[RecentComment] | None] = None
    reviews: Dispensable[NodeList[RecentComment] | None] = None
    review_threads: Dispensable[NodeList[RecentThread] | None] = None
