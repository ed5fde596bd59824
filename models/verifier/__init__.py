"""One writer's model: enrolment, the stored template, and scoring."""
