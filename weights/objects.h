/* A model's objects: its scaled objects, and the tensors that belong to none. */
#ifndef MO_WEIGHTS_OBJECTS_H
#define MO_WEIGHTS_OBJECTS_H

#include "contents.h"

/* Keeps a copy of a scaled object, with its dims and group, and marks its members. Unless `problem`
 * is MO_OK, mo_last_error says why the object cannot be read, and its members stay objects of their
 * own. */
mo_status_t mo_add_joined(mo_weights_t *weights, const mo_joined_t *joined, mo_status_t problem);

/* Call this after the last mo_add_joined. */
mo_status_t mo_list_objects(mo_weights_t *weights);

#endif
