"""Word lists. Each only adds to what structure and rarity find, so a missing word or language loses no feature."""

import re

RULE = re.compile(
    r"""\b(?:
        never|always|must|should|shall|don['’]?t|do\ not|not\ allowed|only|avoid|without|make\ sure|ensure|remember|keep
        |prefer|require[ds]?|forbid(?:den)?|stop|no\ (?:more|longer)|under\ no|at\ (?:most|least)|from\ now\ on
        |every|whenever|unless
        |nie(?:mals)?|immer|muss|müssen|musst|soll(?:st|en|te)?|darfs?t?|dürfen|nicht|kein\w{0,2}|nur|ohne|verboten
        |jamais|toujours|doi[st]|devez|interdit|uniquement|surtout\ pas
        |nunca|jamás|siempre|debes?|prohibido|solo|sólo|sempre|deve|proibido|apenas|mai|devi|vietato
        |nooit|altijd|nigdy|zawsze|asla|daima|sakın|jangan|selalu|harus|đừng|luôn
        |никогда|всегда|нельзя|только|долж\w{2}|запрещ\w+|ніколи|завжди|أبدا|دائما|يجب|ممنوع
    )\b
    |不要|不得|不能|不准|不许|禁止|必须|务必|一定|只能|只用|始终|永远|切勿|请勿|记住|除非|不必|无需
    |絶対|必ず|ないで|いけません|절대|반드시|항상|금지|कभी\ नहीं|हमेशा|ห้าม""",
    re.VERBOSE,
)
"""Words of a standing instruction. Search lower-case text."""

ANNOUNCEMENT = re.compile(
    r"(?:(?:Now|Next|First|Then|Finally|OK|Okay|Good|Great|Perfect)[,!]? )?"
    r"(?:[Ll]et me|[Ll]et['’]s|I['’]ll|I will|I['’]m (?:going to|now \w+ing|\w+ing)|I need to|(?<=Now )\w+ )"
)
"""How a sentence starts that says what the next call will do."""

_FAILURE_STEMS = (
    *("error", "fail", "fatal", "panic", "exception", "denied", "refused", "rejected", "declined", "not found"),
    *("no such", "cannot", "timed out", "mismatch", "invalid", "undefined", "expected"),
    *("fehler", "erreur", "échec", "falló", "ошибк", "错误", "失败", "エラー", "失敗", "오류", "실패", *"✕✖✗✘❌"),
)
FAILURE_WORD = re.compile("|".join(_FAILURE_STEMS))
"""Search lower-case text."""

VERDICT_STEMS = (*_FAILURE_STEMS, " pass", " issue")
"""A line without any of these reports no failure and no tally."""

FAILURE_REPORT = re.compile(
    r"""\b(?:FAIL(?:ED|URE)?|FATAL|CRITICAL|ERROR|MISMATCH|panicked)\b(?!_)
    |(?:^\W*|[:\])>]\ |\ -\ )(?:[Ee]rror|[Ff]atal|panic|Fehler|Erreur|[Оо]шибка)(?:\[\w+\]|\ [A-Z]+\d+)?\ ?:
    |\w(?:Error|Exception)(?::\ \S|$)|^E\ {3}|[✕✖✗✘❌]|\(fail\)|(?:错误|失败|エラー)[:：]
    |\b[1-9]\d*\ (?:tests?\ )?(?:fail|error)|:\ (?:command\ not\ found|No\ such\ file|Permission\ denied)
    |^\s*\S+:\d+:(?:\d+:)?\ (?:[Ee]xpected|undefined|cannot|[Ff]ailed)""",
    re.VERBOSE,
)
"""A line that reports a failure, as opposed to source code that handles one."""

NO_FAILURE = re.compile(r"""(?:rror|ail)\w*"?[:=] ?\(?(?:[Nn]one|null|nil|[Ff]alse|0\b|""|$)""")
"""A field for failures that is empty."""

NOTHING_TO_REPORT = re.compile(
    r"""^\W*[\w ]{1,24}[:\]]$|^\s*(?:</?[\w-]+>)+$
    |(?:code|status|error|stderr|signal)\w*\W{1,3}(?:0|none|null|empty)\W*(?:</[\w-]+>)?$""",
    re.VERBOSE | re.IGNORECASE,
)
"""A bare label or tag, or a field for trouble that holds none."""

TROUBLE_CODE = re.compile(r"(?:code|status|signal)\w*\W{1,3}(?!2\d\d)[1-9]\d{0,2}\W*(?:</[\w-]+>)?$", re.IGNORECASE)
"""An exit code or an HTTP status that is no success."""

TALLY = re.compile(r"\b\d{1,6} (?:tests? )?(?:pass(?:ed|ing)?|fail(?:ed|ing)?|errors?|issues?)\b")

LIBRARY_FRAME = re.compile(
    r"(?:site|dist)-packages|node_modules|/lib/python3|/usr/(?:local/)?(?:lib|go)/|/pkg/mod/|node:internal|<frozen "
    r"|/\.cargo/|/rustc/|\bat (?:java|jdk|sun|org\.junit)\.|^\s*(?:runtime|testing)\.\S+\(|^Traceback \(most"
)
"""A stack frame of code that the agent did not write."""

STILL_RUNNING = re.compile(r"\b(?:running|background|pending|queued|in.progress)\b", re.IGNORECASE)

FROM_THE_USER = re.compile(r"\W*(?:\w+\W+){0,4}?(?:(?:user|human|reviewer|operator)\b(?![-_/:=])|用户)", re.IGNORECASE)
"""The start of a result that passes on what a person said."""

SECOND_HEADINGS = frozenset({"description", "activeForm", "justification"})
"""Arguments that say in words what another argument does."""

COMMAND_FIELDS = frozenset({"command", "cmd", "keystrokes", "script"})

PROMPT_FIELDS = frozenset({"prompt", "task"})

SEARCH_FIELDS = frozenset({"pattern", "glob", "regex"})

PROSE_FILES = (".md", ".mdx", ".rst", ".txt", ".html", ".pdf", ".docx", ".log", ".output")

DEFINITION = re.compile(
    r"[ +]{0,6}(?:(?:export|pub|public|async|default) )*(?:def|class|func|function|fn|type|interface|struct|enum) \S"
    r"|[ +]{0,2}(?:export )?const \w+ = "
)

STATUS_FIELDS = frozenset({"status", "state", "done", "completed"})

PLAN_STATES = frozenset(
    {"pending", "todo", "open", "not-started", "not_started", "in_progress", "in-progress", "doing", "blocked"}
    | {"completed", "done", "closed", "cancelled", "skipped", "failed", "true", "false"}
)

RUN_LIMITS = frozenset({"timeout", "timeout_ms", "yield_time_ms", "max_output_tokens", "initial_wait"})
"""Arguments that bound how a tool runs, and say nothing of what it does."""

LOOKING_COMMAND = re.compile(
    r"""(?:ls|tree|find(?!.*\ -(?:delete|exec))|fd|rg|grep|wc|jq|sort|uniq|cut|stat|file
        |cd|pwd|which|echo|printf|test|true|Get-ChildItem|Select-String
        |git\ (?:-C\ \S+\ )?(?:status|diff|log|show|grep|blame|rev-parse|ls-files|fetch)
    )(?:\ |$)|.*\ --help$""",
    re.VERBOSE,
)
"""A shell command that only shows what is there, as do the `FILE_PRINTERS`."""

CHANGING_VERBS = frozenset(
    {"create", "add", "insert", "write", "save", "upload", "install", "mkdir", "cp"}
    | {"update", "edit", "patch", "replace", "modify", "set", "rename", "move", "mv", "chmod"}
    | {"delete", "remove", "drop", "rm", "reset", "revert", "stop", "kill", "cancel", "close"}
    | {"commit", "push", "pull", "merge", "rebase", "checkout", "switch", "stash", "deploy", "publish", "apply"}
    | {"send", "post", "submit", "pay", "refund", "transfer", "book"}
)
"""In a tool's name, or at the start of a command."""

READING_VERBS = frozenset({"read", "view", "open", "show", "cat", "get", "load", "print"})
"""In the name of a tool that is given a file."""

VERB_FIELDS = frozenset({"command", "action", "operation"})

BOOKKEEPING = re.compile(r"\b(?:time|took|elapsed|duration|seconds|ms|tokens?|chunk)\b", re.IGNORECASE)
"""A line about the run itself."""

LOG_FILE = re.compile(r"\w\.(?:log|out|output)\b")

CODE_FILE = re.compile(r"\w\.(?:py|go|[cm]?[jt]sx?|rs|java|kt|swift|cc?|cpp|cs|h|hpp|rb|php|scala|sh|vue|css)\b")

FILE_PRINTERS = frozenset({"cat", "sed", "nl", "head", "tail", "type", "Get-Content", "bat"})
