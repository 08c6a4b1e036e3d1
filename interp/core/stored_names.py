"""A fingerprint holds the module of each class that it meets, and stored runs hold fingerprints.

So a public class that moves to another module keeps its first module's name there. Otherwise every user's condition and
measure would count as changed, and their folders could not be resumed.
"""

NAMES_IN_STORED_FINGERPRINTS = {
    "interp.accounts.account": "interp.model.account",
    "interp.app.api.scoring": "interp.api.scoring",
    "interp.app.run": "interp.views.run",
    "interp.core.errors": "interp.errors",
    "interp.data.conditions.condition": "interp.conditions.condition",
    "interp.data.conditions.context": "interp.conditions.context",
    "interp.data.methods.method": "interp.methods.method",
    "interp.model.adapter": "interp.runs.adapter",
    "interp.model.generation.decoder": "interp.generation.decoder",
    "interp.model.generation.step": "interp.generation.step",
    "interp.model.steering": "interp.steering.stored",
    "interp.probes.alignment": "interp.model.alignment",
    "interp.probes.capture": "interp.model.activations",
    "interp.probes.measure": "interp.measures.measure",
}
