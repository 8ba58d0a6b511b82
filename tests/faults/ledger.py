"""The invariant, checked against what the processes of a storm wrote down.

Every acknowledged message is delivered, whole and in its sender's order. It comes again only
marked `redelivered`, and never after its admission was confirmed. Nothing unapproved comes at
all, but what was acknowledged as held is kept for its person.
"""

from collections import Counter

UNAPPROVED = ("stranger", "revoked")
# What a session may be told while its peers and the broker are being killed.
EXPECTED = ("PEER_OFFLINE", "MAILBOX_FULL", "OVERTAKEN", "OUTCOME_UNKNOWN")
EXPECTED_OF = {"stranger": "APPROVAL_REQUIRED", "revoked": "HELD"}


def entries(journal):
    """A kill may cut a line short, and then it lacks its full stop."""
    return [line.split()[:-1] for line in journal.splitlines() if line.endswith(" .")]


def audit(journals):
    """The breaches in `{session: journal}`, and a count of each kind of entry."""
    breaches, counts = [], Counter()
    promised, refused, delivered, held, kept = {}, set(), {}, set(), set()
    for session, journal in journals.items():
        ids, admitted = delivered.setdefault(session, {}), set()
        for event, *words in entries(journal):
            counts[event] += 1
            if event == "got":
                key, message_id, redelivered = words
                counts["redelivered"] += redelivered == "1"
                if message_id in admitted:
                    breaches.append(f"came again after its admission: {key}")
                elif key in ids and (redelivered == "0" or ids[key] != message_id):
                    breaches.append(f"came twice, unmarked: {key}")
                ids.setdefault(key, message_id)
            elif event == "admitted":
                admitted.update(words)
            elif event in ("stored", "held"):
                if session in UNAPPROVED:
                    held.add(words[0])
                else:
                    promised[words[0]] = words[1]
            elif event == "kept":
                kept.add(words[0])
            elif event in ("refused", "unanswered"):
                key, code = words
                if code not in (*EXPECTED, EXPECTED_OF.get(session)):
                    breaches.append(f"failed with {code}: {key}")
                if event == "refused" and code != "OUTCOME_UNKNOWN":
                    refused.add(key)
            elif event != "replied":
                breaches.append(f"{event}: {words[0]}")
    breaches += [f"lost: {key}" for key, to in promised.items() if key not in delivered[to]]
    breaches += [f"lost while held: {key}" for key in held - kept]
    for session, keys in delivered.items():
        latest = {}
        for key in keys:
            sender, *place = key.split(":")
            if sender in UNAPPROVED:
                breaches.append(f"unapproved, yet delivered: {key}")
            elif key in refused:
                breaches.append(f"refused, yet delivered: {key}")
            elif promised.get(key, session) != session:
                breaches.append(f"delivered to {session} by mistake: {key}")
            # A reply that settles an ask goes straight to it, ahead of ordinary intake.
            elif key in promised and not session.startswith("sender"):
                if (place := tuple(map(int, place))) < latest.get(sender, place):
                    breaches.append(f"out of order: {key}")
                latest[sender] = place
    # An unexpected error often only follows from one of the others.
    return sorted(breaches, key=lambda breach: breach.startswith("failed")), counts
