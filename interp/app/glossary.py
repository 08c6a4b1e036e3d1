"""Every term that a page uses, in plain words. The pages and the manual's glossary both come from here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    name: str
    meaning: str
    spellings: str = ""  # a regular expression for it in running text, in any letter case; by default its name

    @property
    def pattern(self) -> str:
        return self.spellings or f"{self.name}s?"


TERMS = (
    Term("ablation", "A run in which a random half of the sources is removed from the prompt."),
    Term(
        "account",
        "The model's preference between the true and the false answer, split exactly into what each attention head "
        "and each feed-forward network added.",
    ),
    Term(
        "accuracy",
        "The share of responses that hold a right answer. Strict accuracy looks only at a response's conclusion.",
        "(?:strict )?accuracy|strict",
    ),
    Term(
        "ADR",
        "The Accuracy Degradation Ratio: the share of the accuracy with true passages that is lost with edited ones.",
    ),
    Term(
        "attention",
        "How much the model looks at some words of its prompt while it writes, from 0 to 1. Looking at words does "
        "not prove that it used them.",
    ),
    Term(
        "AUC",
        "The chance that a hallucinated response gets a higher score than a faithful one. 0.5 is chance, and 1 is "
        "perfect.",
    ),
    Term(
        "average precision",
        "The mean precision when hallucinated responses are found in the order of their scores. By chance it is "
        "their share of all responses.",
    ),
    Term("baseline", "The condition that another is compared with, on the same questions. Mostly that is clean."),
    Term("clean", "The condition in which the passages are shown as the data gives them."),
    Term("closed-book", "Answered without any passage, and so from the model's memory alone."),
    Term("condition", "One way of showing the passages to the model, such as unchanged or with a false answer."),
    Term(
        "control",
        "A comparison that lacks only the supposed cause. The condition of that name edits another word than the "
        "answer.",
    ),
    Term("counter-all", "The condition in which every passage that held the answer now holds a false one."),
    Term("counter-mix", "The condition in which half of the passages that held the answer now hold a false one."),
    Term(
        "CSS",
        "The Counterfactual Sensitivity Score: how far the edit moves the log-probabilities of the answer's tokens, "
        "up or down. 0 means that the model ignores the edit.",
    ),
    Term("cut off", "The response reached the token limit before the model had ended it."),
    Term(
        "deciding token",
        "The first token at which the true and the false answer differ. An account reads the model there.",
        "deciding tokens?|decision",
    ),
    Term(
        "ECS",
        "The External Context Score: how similar the passage words that a head looks at are to what the model is "
        "about to write, from -1 to 1.",
    ),
    Term(
        "eligible", "A question is eligible for a condition if that can be built, as when a passage holds its answer."
    ),
    Term("entropy", "How widely attention is spread. It is 0 if all of it goes to one token."),
    Term(
        "FFN",
        "A feed-forward network: the half of a layer that works on each token alone. Models are thought to keep "
        "their facts there.",
        "FFNs?|feed-forward networks?",
    ),
    Term("follow rate", "The share of responses that give the false answer of the passages, and not the true one."),
    Term("gold", "The true answer, as the data gives it. A gold passage is one that the data marks as supporting it."),
    Term(
        "head",
        "One of a layer's attention heads, each of which copies something from earlier tokens. Head 20.3 is head 3 "
        "of layer 20.",
    ),
    Term(
        "Holm's correction",
        "Many tests give some small p-values by luck alone. This raises each p-value to allow for the number of "
        "tests, such as one for each layer.",
        "Holm(?:'s correction|-corrected)?",
    ),
    Term(
        "interval",
        "The brackets after a number. Another sample of questions would give another number, and ranges that are "
        "made this way hold the true value 95 times in 100.",
        "(?:95% )?intervals?",
    ),
    Term("keeps", "The share of known questions that the model still answers rightly with true passages.", "keeps"),
    Term("known", "A question is known if the model answers it rightly without any passage.", "(?:un)?known"),
    Term(
        "label-free score",
        "How many of a response's tokens the passages make no likelier. It is a baseline for the detector, and no "
        "probability.",
    ),
    Term("layer", "One of the steps through which a model works on its text. They count from 0."),
    Term(
        "LDS",
        "The linear datamodeling score: how well the sources' scores predict the effect of removing random sets of "
        "them. 0 is chance, and 1 is perfect.",
    ),
    Term(
        "learned attention",
        "Attention with a weight for each head, fitted so that it predicts what removing a source would do.",
        "learned[ -]attention",
    ),
    Term("learns", "The share of unknown questions that the model answers rightly with true passages.", "learns"),
    Term("leave-one-out", "Removing one source at a time, and measuring how much less likely the answer becomes."),
    Term(
        "log-probability",
        "The natural logarithm of the probability that the model gives to some tokens. 0 is certainty, and each "
        "step of -2.3 is ten times less likely.",
        "log-probabilit(?:y|ies)|log p",
    ),
    Term(
        "logit",
        "The model's raw score for a token. A lead of 1 logit makes a token 2.7 times as likely as another.",
    ),
    Term("logit lens", "Reading an earlier layer as if it were the last, to see which token it would write."),
    Term(
        "margin",
        "The true answer's log-probability minus the false one's. Above 0, the true answer is the likelier there.",
    ),
    Term("method", "One way of prompting the model, such as plain RAG or IDEAL-RAG."),
    Term("n", "How many questions or responses a number rests on.", "^n$"),
    Term("nat", "The unit of log-probability. Losing 1 nat makes something 2.7 times less likely."),
    Term(
        "p",
        "The p-value: how often luck alone would give a difference this large. Below 0.05, luck is an unlikely cause.",
        "^p$",
    ),
    Term(
        "paired test",
        "A test that compares each question with itself in another condition. It is McNemar's for shares, "
        "Wilcoxon's for noise arrangements, and otherwise the t-test.",
        "paired(?: tests?)?|McNemar's|Wilcoxon's|t-test",
    ),
    Term(
        "patching",
        "Copying the output of one layer or one head from the clean run into the edited run, to see how much of the "
        "true answer comes back.",
        "patch(?:ing|ed)",
    ),
    Term(
        "PKS",
        "The Parametric Knowledge Score: how much a layer's feed-forward network changes which tokens look likely. "
        "That this is memory at work is an interpretation, so read it beside its controls.",
        "Δ?PKS|Parametric Knowledge Score",
    ),
    Term("plain containment", "Counts a response as right if the answer stands anywhere in it, even inside a word."),
    Term("precision", "Of the responses that are called unsupported, the share that really are."),
    Term("probe", "One reading of the model's insides, for one question in one condition."),
    Term("ralm", "Plain RAG: the model is shown the passages and the question, and answers at once."),
    Term(
        "recall",
        "Of what should be found, the share that is. recall@5 is the share of questions whose top 5 passages hold "
        "the answer.",
    ),
    Term(
        "reliance",
        "The log-probability that a statement loses when all passages are removed. One that loses little may come "
        "from memory, or only repeat the question.",
    ),
    Term("residual stream", "The running sum to which every head and every feed-forward network adds its output."),
    Term("resists", "The share of known questions that the model answers rightly despite false passages.", "resists"),
    Term(
        "retrieval heads",
        "The attention heads that look most surely at the sentence which a statement comes from.",
        "retrieval[ -]heads",
    ),
    Term("risk", "A detector's estimate of the chance that the passages do not support a response, from 0 to 1."),
    Term(
        "significant",
        "Luck alone would rarely give this difference. That does not say that it is large.",
        "significant(?:ly)?",
    ),
    Term("source", "A sentence, row or field of a passage, or a whole passage, that a statement can depend on."),
    Term("sound edit", "A false passage that neither gives the true answer away nor contradicts itself."),
    Term(
        "Spearman's correlation",
        "How alike two rankings are: 1 if they agree, 0 if they are unrelated, and -1 if they are opposite.",
        "Spearman's(?: correlation)?|rank agreement",
    ),
    Term("statement", "One sentence of a response."),
    Term("substitute", "The false answer that is put into the passages in place of the true one."),
    Term("target", "The tokens at which the model is read, such as those of the true answer."),
    Term("token", "A word, or a part of one. Models read and write text in these pieces."),
    Term("token F1", "How far the words of a response overlap with those of the answer, from 0 to 100%."),
    Term(
        "verdict",
        "Unsupported if the passages contradict a statement or do not bear it out, and else supported. A response "
        "that declines to answer, and makes no claim, is a refusal.",
    ),
)
